# What `sam build` runs, and the proof that the stack works. The Makefile includes this.

.PHONY: test-deploy function-pins

RUNTIMES := 3.11 3.12 3.13 3.14
BINARY_PACKAGES := orjson pydantic-core
INSTALL_WHEELS = $(BIN)/uv pip install -q --python $(BIN)/python --no-deps --only-binary :all: --link-mode copy
FOR_LAMBDA := --python-platform x86_64-manylinux2014 --python-version

# `sam build` calls build-<function>. `sam deploy` may choose another Runtime than the build saw, so the
# artifact holds the compiled modules of every one; their file names keep them apart.
# HOST_WHEELS=1 adds this machine's, to run the artifact somewhere other than x86-64 Linux.
build-%Function: | $(BIN)/uv
	@test -n "$(ARTIFACTS_DIR)" || { echo "$@ is a step of sam build; run that" >&2; exit 2; }
	$(INSTALL_WHEELS) $(FOR_LAMBDA) $(firstword $(RUNTIMES)) --target "$(ARTIFACTS_DIR)" -r requirements.txt
	set -e; for target in $(foreach each,$(RUNTIMES),"$(FOR_LAMBDA) $(each)") $(if $(HOST_WHEELS),""); do \
	  $(INSTALL_WHEELS) $$target --target "$(ARTIFACTS_DIR)/more" -c requirements.txt $(BINARY_PACKAGES); \
	  cp -R "$(ARTIFACTS_DIR)/more/." "$(ARTIFACTS_DIR)"; \
	  rm -r "$(ARTIFACTS_DIR)/more"; \
	done
	cp -R projections/sortview processor/sortview_processor "$(ARTIFACTS_DIR)"
	mkdir -p "$(ARTIFACTS_DIR)/projections"
	cp projections/definitions.toml "$(ARTIFACTS_DIR)/projections"
	cd "$(ARTIFACTS_DIR)" && rm -rf bin .lock $(addprefix sortview_processor/,cli compare emulator.py)
	find "$(ARTIFACTS_DIR)" -name __pycache__ -prune -exec rm -r {} +

# The functions get the versions that the tests ran on, less what only the command line needs.
function-pins: $(BIN)/uv
	echo "# What \`sam build\` puts in the functions. \`make function-pins\` writes this file." > requirements.txt
	printf '%s\n' aws-lambda-powertools boto3 orjson pydantic | $(BIN)/uv pip compile -q - -c requirements-dev.txt \
	  --no-header --no-annotate $(FOR_LAMBDA) $(firstword $(RUNTIMES)) -o $(VENV)/function-pins.txt --upgrade
	cat $(VENV)/function-pins.txt >> requirements.txt

test-deploy: $(VENV)/ready .venv-sam/ready .venv-engine/ready .venv-lambda/ready
	$(BIN)/pytest tests/deploy $(ARGS)

# SAM and MiniStack pin different botocores, and the runtime client must have nothing beside it.
.venv-sam/ready: PACKAGES := aws-sam-cli==1.170.0
.venv-engine/ready: PACKAGES := ministack==1.5.33 aws-sam-translator==1.115.0
.venv-lambda/ready: PACKAGES := awslambdaric==4.2.3

.venv-%/ready: deploy.mk | $(BIN)/uv
	$(BIN)/uv venv -q --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install -q --python $(@D)/bin/python $(PACKAGES)
	@touch $@
