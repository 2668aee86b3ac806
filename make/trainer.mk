PAPER_RECIPES := adfa-paper nsl-kdd-paper nsl-kdd-best kdd99-paper cic-ids2018-paper
PAPER_SEEDS := 0 1 2
PAPER_RUNS := build/papers
paper_data = $(SHARED)/data/$(patsubst adfa,adfa-ld,$(patsubst %-best,%,$(patsubst %-paper,%,$(1))))

.PHONY: papers bench-flows

papers: $(TRAIN_ENV) ## run the papers' recipes in full over three seeds, and print the tables of docs/papers.md
	$(foreach recipe,$(PAPER_RECIPES),$(foreach seed,$(PAPER_SEEDS),$(BIN)/tercet-train run $(recipe) \
		--data $(call paper_data,$(recipe)) --out $(PAPER_RUNS)/$(recipe)/$(seed) --seed $(seed) &&)) true
	$(BIN)/tercet-train compare $(foreach recipe,$(PAPER_RECIPES),$(addprefix $(PAPER_RUNS)/$(recipe)/,$(PAPER_SEEDS)))

bench-flows: $(TRAIN_ENV) ## measure the memory and time of loading a generated tenth of CSE-CIC-IDS2018
	$(BIN)/python benchmarks/flow_loading.py
