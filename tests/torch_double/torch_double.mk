# The C half of the double of Torch7. Its model of TH also serves a C test.

$(BUILD)/tests/torch_double/%.o: tests/torch_double/%.c $(BUILD)/flags
	$(call announce,CC,$<)
	mkdir -p $(@D)
	$(CC) $(LUA_FLAGS) $(CFLAGS) -fPIC -MMD -MP -c $< -o $@

$(BUILD)/tests/torch_double.so: $(BUILD)/tests/torch_double/module.o $(BUILD)/tests/torch_double/th.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-z,nodelete $^ -o $@

$(BUILD)/tests/torch_storage_test: $(BUILD)/tests/torch_double/th.o

test: $(BUILD)/tests/torch_double.so

-include $(wildcard $(BUILD)/tests/torch_double/*.d)
