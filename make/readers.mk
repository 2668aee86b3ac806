.PHONY: benchmark fuzz

benchmark: $(AGENT_ENV) ## Time scan, learn and events on every format, beside the plain alternatives (CASES='audit*')
	$(BIN)/python benchmarks/scanning.py --shared $(SHARED) $(CASES:%='%')

fuzz: $(AGENT_ENV) ## Run the log readers' properties on 1,000 seeds
	TERCET_FUZZ=1000 $(BIN)/pytest -q tests/sources/test_properties.py
