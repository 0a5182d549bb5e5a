# Where sortview comes from. In a repository of your own: git+URL@TAG.
SORTVIEW ?= ../..
RUNTIME ?= python3.13
ARCHITECTURE ?= x86_64
PARAMETERS := --parameter-overrides Runtime=$(RUNTIME) Architecture=$(ARCHITECTURE)

.PHONY: build deploy test clean

build: function/requirements.txt
	.venv/bin/sortview package --out build/sortview --runtime $(RUNTIME) --architecture $(ARCHITECTURE)
	sam build --cached $(PARAMETERS)

deploy: build
	sam deploy --stack-name tasks --resolve-s3 --capabilities CAPABILITY_IAM CAPABILITY_AUTO_EXPAND $(PARAMETERS)

test: function/requirements.txt
	.venv/bin/pip install -q pytest 'moto[dynamodb,dynamodbstreams]'
	.venv/bin/pytest

# `sam build` takes a wheel, but no git URL. The function and the stack get the same one.
function/requirements.txt:
	$(RUNTIME) -m venv .venv
	.venv/bin/pip wheel -q --no-deps --wheel-dir build/wheel $(SORTVIEW)
	.venv/bin/pip install -q build/wheel/*.whl
	ls "$(CURDIR)"/build/wheel/*.whl > $@

# Run it after changing SORTVIEW or RUNTIME.
clean:
	rm -rf .aws-sam .venv build function/requirements.txt
