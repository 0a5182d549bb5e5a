# What `sam build` runs, and the proof that the stack works. The Makefile includes this.

.PHONY: test-deploy function-pins

FUNCTION_PINS := processor/sortview_processor/packaging/requirements.txt
# The template runs on x86_64. The tests add their own machine's, since the emulator runs the artifact there.
ARCHITECTURES ?= x86_64

# `sam build` calls build-<function> for each function, and they all get the same artifact. So it is kept, under
# a checksum of what goes into it: by times alone, a file put back from an older copy would not be deployed.
INPUTS = find projections processor -type f ! -name '*.pyc' -exec cksum {} + | sort; \
  for each in python3.11 python3.12 python3.13 python3.14; do $$each -V; done; echo $(ARCHITECTURES)

build-%Function: .venv-build/ready
	@test -n "$(ARTIFACTS_DIR)" || { echo "$@ is a step of sam build; run that" >&2; exit 2; }
	@set -e; code=.venv-build/code-$$( (set +e; $(INPUTS)) 2>/dev/null | cksum | tr ' ' -).zip; \
	if [ ! -f $$code ]; then \
	  find .venv-build -maxdepth 1 -name 'code-*.zip' ! -path $$code -delete; \
	  PYTHONPATH=projections:processor .venv-build/bin/python -m sortview_processor.packaging \
	    projections/definitions.toml $$code.$$$$ $(ARCHITECTURES); \
	  mv $$code.$$$$ $$code; \
	fi; \
	.venv-build/bin/python -m zipfile -e $$code "$(ARTIFACTS_DIR)"

# The functions get the versions that the tests ran on, less what only the command line needs.
function-pins: $(BIN)/uv
	echo "# What goes into the functions. \`make function-pins\` writes this file." > $(FUNCTION_PINS)
	printf '%s\n' aws-lambda-powertools boto3 orjson pydantic | $(BIN)/uv pip compile -q - -c requirements-dev.txt \
	  --no-header --no-annotate --python-platform x86_64-manylinux2014 --python-version 3.11 \
	  -o $(VENV)/function-pins.txt --upgrade
	cat $(VENV)/function-pins.txt >> $(FUNCTION_PINS)

test-deploy: $(VENV)/ready .venv-sam/ready .venv-engine/ready .venv-lambda/ready .venv-node/ready
	$(BIN)/pytest tests/deploy -n 2 --dist loadfile $(ARGS)

# SAM and MiniStack pin different botocores, and the runtime client must have nothing beside it.
.venv-build/ready: PACKAGES := -r pyproject.toml -c requirements-dev.txt uv==0.14.0
.venv-sam/ready: PACKAGES := --compile-bytecode aws-sam-cli==1.170.0
.venv-engine/ready: PACKAGES := ministack==1.5.33 aws-sam-translator==1.115.0
.venv-lambda/ready: PACKAGES := awslambdaric==4.2.3

.venv-build/ready: pyproject.toml requirements-dev.txt

.venv-%/ready: deploy.mk | $(BIN)/uv
	$(BIN)/uv venv -q --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install -q --python $(@D)/bin/python $(PACKAGES)
	@touch $@

# For the TypeScript in docs/adopting.md.
.venv-node/ready: deploy.mk
	mkdir -p $(@D)
	npm install --silent --prefix $(@D) --no-audit --no-fund --ignore-scripts \
	  @aws-sdk/client-lambda@3.1184.0 @types/node@20.19.43 aws-cdk-lib@2.278.0 constructs@10.8.1 typescript@7.1.2
	@touch $@
