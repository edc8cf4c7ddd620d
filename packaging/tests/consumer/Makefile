check: fauxband verbs dat2 dat

fauxband verbs dat2 dat:
	$(CC) -DUSE_$@ probe.c $(shell pkg-config --cflags --libs $(subst -fauxband,,fauxband-$@)) -o $@
	./$@
