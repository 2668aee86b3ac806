.PHONY: benchmark fuzz

benchmark: $(AGENT_ENV) ## Time scan, learn and events on every format, beside the plain alternatives (CASES='audit*')
	$(BIN)/python benchmarks/scanning.py --shared $(SHARED) $(CASES:%='%')

fuzz: $(AGENT_ENV) ## Run the log readers' properties on 300 seeds
	TERCET_FUZZ=300 $(BIN)/pytest -q tests/sources/test_properties.py
