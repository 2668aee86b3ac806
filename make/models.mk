LAB ?= build/lab
ADFA_LD ?= $(SHARED)/data/adfa-ld/ADFA-LD.zip

LAB_PACKAGES := strace python3 nodejs npm default-jdk-headless nginx mosquitto mosquitto-clients redis-server sqlite3 \
	lighttpd memcached dnsmasq-base socat rsync gawk logrotate busybox curl wget openssl procps git build-essential clang \
	cmake golang-go rustc php-cli ruby lua5.4 tcl expect zsh mksh apache2-bin haproxy beanstalkd postgresql rsyslog \
	openssh-server dbus-daemon libglib2.0-bin xvfb x11-apps xterm vim nano less tmux screen htop sysstat lsof iproute2 \
	inotify-tools netcat-openbsd gnupg jq bc cpio zip unzip zstd xz-utils bzip2 file man-db gdb systemd

.PHONY: lab-packages lab lab-distil demo-recordings models model-scores adfa-folds

lab-packages: ## Install the programs that the lab records (Debian, as root; some start a service, so use a container)
	apt-get install --no-install-recommends $(LAB_PACKAGES)

lab: $(AGENT_ENV) ## Record real programs under strace into build/lab (about 30 minutes, 2.5 GB; see docs/models.md)
	$(BIN)/python -m lab.record $(LAB)
	$(BIN)/python -m lab.survey $(LAB)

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
