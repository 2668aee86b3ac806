LAB ?= build/lab
ADFA_LD ?= $(SHARED)/data/adfa-ld/ADFA-LD.zip

.PHONY: lab lab-distil demo-recordings models model-scores adfa-folds

lab: $(AGENT_ENV) ## Record real programs under strace into build/lab (15 minutes, 2.5 GB; see docs/models.md)
	$(BIN)/python -m lab.record $(LAB)

lab-distil: $(AGENT_ENV) ## Refresh the trainer's sample of the lab's healthy tuning programs
	$(BIN)/python -m lab.distil $(LAB) trainer/tercet_trainer/edge/healthy.tar.xz

demo-recordings: $(AGENT_ENV) ## Record anew what `tercet demo` plays
	$(BIN)/python -m lab.demo agent/tercet/demo

models: $(TRAIN_ENV) ## Rebuild the shipped bundles in tflite_models/
	$(BIN)/tercet-train run adfa-edge --data $(ADFA_LD) --out build/adfa-edge
	for name in rnn lstm cnn; do \
		install -D -m 644 -t tflite_models/$$name build/adfa-edge/$$name/model.tflite build/adfa-edge/$$name/manifest.json; \
	done
	cp build/adfa-edge/default.txt tflite_models/

model-scores: $(AGENT_ENV) ## Score the lab's held-out programs and PLAID with the shipped bundles, and time them
	$(BIN)/python -m lab.classifiers $(LAB) --plaid $(SHARED)/data/plaid/PLAID.tar.xz

adfa-folds: $(TRAIN_ENV) ## Cross-validate networks on the folds of ADFA-LD, into build/adfa-folds
	$(BIN)/tercet-train run adfa-folds --data $(ADFA_LD) --out build/adfa-folds
