CFLAGS ?= -O2 -std=c99 -Wall -Wextra

kernel: kernel.c $(wildcard *.h)
	$(CC) $(CFLAGS) -o $@ kernel.c -lm
