# The kernels as a static library. Link it with -lm.
BUILD ?= ../build/c
CFLAGS ?= -O3 -fPIC

OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard *.c))

$(BUILD)/libbraffast.a: $(OBJECTS)
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c $(wildcard *.h bodies/*.h)
	@mkdir -p $(BUILD)
	$(CC) -std=c11 -Wall -Wextra $(CFLAGS) -c $< -o $@
