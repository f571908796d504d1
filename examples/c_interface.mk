# The examples of the C interface. They see only the public headers, and link to the library as a user's code would.

C_INTERFACE_EXAMPLES = $(BUILD)/examples/push_tensors $(BUILD)/examples/libsplice_frames.so
AS_A_USER = -std=c11 -Iinclude $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< -L$(BUILD) -Wl,-rpath,'$$ORIGIN/..' -lholdall

.PHONY: examples
examples test: $(C_INTERFACE_EXAMPLES)

$(BUILD)/examples/push_tensors: examples/push_tensors.c $(BUILD)/holdall/core.so
	$(call announce,CC,$<)
	mkdir -p $(@D)
	$(CC) $(call as_system,$(LUAJIT_CFLAGS)) $(AS_A_USER) $(LUAJIT_LIBS) -o $@

$(BUILD)/examples/libsplice_frames.so: examples/splice_frames.c $(BUILD)/holdall/core.so
	$(call announce,CC,$<)
	mkdir -p $(@D)
	$(CC) -shared -fPIC $(AS_A_USER) -o $@
