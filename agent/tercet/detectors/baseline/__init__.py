"""The baseline: what each program does on this device, learned and enforced with numpy alone."""
