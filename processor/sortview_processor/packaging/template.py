"""template.yaml as plain CloudFormation, which SAM can nest, CDK can include and Terraform can decode."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml

from sortview_processor.packaging.targets import Target

CODE = "code.zip"
HEADING = "# Written by `sortview package`."

Template = dict[str, Any]


class _Loader(yaml.SafeLoader):
    """Reads CloudFormation's short forms, such as !Ref, as the long ones."""


def _long_form(loader: yaml.SafeLoader, tag: str, node: yaml.Node) -> dict[str, object]:
    value = loader.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value
    if tag == "GetAtt" and isinstance(value, str):
        return {"Fn::GetAtt": value.split(".", 1)}
    return {tag if tag in ("Ref", "Condition") else f"Fn::{tag}": value}


_Loader.add_multi_constructor("!", _long_form)


def parse(text: str) -> Template:
    template: Template = yaml.load(text, _Loader)
    return template


def described() -> Template:
    """A wheel has the template beside this module. A checkout has it at the top, where SAM looks."""
    here = Path(__file__)
    path = here.with_name("template.yaml")
    return parse((path if path.exists() else here.parents[3] / "template.yaml").read_text(encoding="utf-8"))


def plain(target: Target, code: bytes) -> str:
    """The stack for one artifact, which sits beside it, and for a source table of the user's."""
    template = _without_sample(described())
    del template["Transform"], template["Parameters"]["Runtime"]
    shared = template.pop("Globals")["Function"]
    del shared["CodeUri"]
    shared |= {"Code": CODE, "Runtime": target.runtime, "Architectures": [target.architecture]}
    for resource in template["Resources"].values():
        if resource["Type"] == "AWS::Serverless::Function":
            _make_function(resource, shared)
    # SAM publishes a version when the code changes, and that runs the deployment. Here the digest does.
    deployment = template["Resources"]["Deployment"]
    deployment["Properties"]["Version"] = sha256(code).hexdigest()
    deployment["DependsOn"].remove("DeployFunctionAliaslive")
    unshared = json.loads(json.dumps(template))  # YAML would write aliases, which CloudFormation refuses.
    return f"{HEADING}\n" + yaml.safe_dump(unshared, sort_keys=False, width=120)


def _make_function(resource: dict[str, Any], shared: dict[str, Any]) -> None:
    own = resource["Properties"]
    own.pop("AutoPublishAlias", None)
    variables = shared["Environment"]["Variables"] | own.get("Environment", {}).get("Variables", {})
    resource["Type"] = "AWS::Lambda::Function"
    resource["Properties"] = shared | own | {"Environment": {"Variables": variables}}
    del resource["Metadata"]


def _without_sample(template: Template) -> Template:
    """An application that forgot SourceStreamArn must fail to deploy, not list an empty sample table."""
    del template["Conditions"]["Sample"], template["Resources"]["SampleTable"]
    stream = template["Parameters"]["SourceStreamArn"]
    del stream["Default"]
    stream["Description"] = "The stream of the table to project."
    stream["AllowedPattern"] = stream["AllowedPattern"].replace(")?$", ")$")
    stream["ConstraintDescription"] = stream["ConstraintDescription"].replace("empty or ", "")
    return {section: _unsampled(content) for section, content in template.items()}


def _unsampled(node: object) -> object:
    match node:
        case {"Fn::If": ["Sample", _, otherwise]}:
            return otherwise
        case dict():
            return {key: _unsampled(value) for key, value in node.items()}
        case list():
            return [_unsampled(each) for each in node]
    return node
