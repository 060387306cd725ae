/* Goes through the C API, and exits with 1 at the first surprise. Its arguments are the three versions of Script.hx. */

#include "check.h"

static hlift_error *twice(void *calls, const hlift_context *context, const hlift_value *args, size_t count, hlift_value *result) {
    (void)context, (void)count, ++*(int *)calls;
    *result = integer(args[0].as.integer * 2);
    return NULL;
}

static hlift_error *greet(void *data, const hlift_context *context, const hlift_value *args, size_t count, hlift_value *result) {
    (void)data, (void)context, (void)count;
    if (args[0].kind == HLIFT_STRING && !args[0].as.string.length) return hlift_error_new("no name");
    hlift_value greeting = text("hello");
    *result = hlift_value_copy(&greeting);
    return NULL;
}

static hlift_error *visit(void *data, const hlift_context *context, const hlift_value *args, size_t count, hlift_value *result) {
    (void)data, (void)count;
    hlift_value five = integer(5);
    return hlift_closure_call(context, args[0].as.object, &five, 1, result);
}

static hlift_error *weigh(void *data, const hlift_context *context, const hlift_value *args, size_t count, hlift_value *result) {
    (void)data, (void)context;
    *result = real(count == 9 && args[0].as.integer == 1 && args[1].as.real == 0.5 && args[2].as.boolean &&
                   args[3].as.real == 0.25 && !strcmp(args[4].as.string.data, "abc") && args[8].as.integer == -7);
    return NULL;
}

static hlift_error *widen(void *data, const hlift_context *context, const hlift_value *args, size_t count, hlift_value *result) {
    (void)data, (void)context, (void)count;
    *result = real(args[0].as.integer + args[1].as.real + args[2].as.integer);
    return NULL;
}

static int finalized;
static void finalize(void *data) { (void)data, finalized++; }
static void collect(void *buffer, const uint8_t *bytes, size_t length) { strncat(buffer, (const char *)bytes, length); }
static void count_done(void *left, size_t done, size_t total) { *(size_t *)left = total - done; }

static const hlift_context *game;

static hlift_error *call(const char *name, const char *signature, hlift_value first, hlift_value second, hlift_value *out) {
    hlift_function *function;
    hlift_value args[] = {first, second};
    hlift_error *error = hlift_function_find(game, name, signature, &function);
    if (error) return error;
    error = hlift_function_call(game, function, args, strcspn(signature, ":"), out);
    hlift_function_free(function);
    return error;
}

int main(int count, char **files) {
    const hlift_value none = {HLIFT_NULL, {0}};
    hlift_value result;
    hlift_module *versions[3];
    CHECK(count == 4);
    for (int i = 0; i < 3; i++) MUST(hlift_module_from_file(files[i + 1], &versions[i]));
    FAILS(HLIFT_ERROR_LOAD, "absent.hl", hlift_module_from_file("absent.hl", &versions[0]));
    FAILS(HLIFT_ERROR_LOAD, "", hlift_module_from_bytes((const uint8_t *)"HLB", 3, &versions[0]));
    MUST(hlift_module_verify(versions[0]));

    hlift_config *config = hlift_config_new();
    MUST(hlift_config_mode(config, HLIFT_MODE_TIERED));
    hlift_config_compile_threads(config, 1);
    hlift_engine *engine = hlift_engine_new(config);
    hlift_config_free(config);

    hlift_instance *instance;
    hlift_builder *builder = hlift_builder_new(engine);
    FAILS(HLIFT_ERROR_TYPE, "not a signature", hlift_builder_native(builder, "host", "twice", "x", twice, NULL, NULL));
    MUST(hlift_builder_native(builder, "host", "twice", "s:i", twice, NULL, NULL));
    MUST(hlift_builder_native(builder, "host", "greet", "s:s", greet, NULL, NULL));
    MUST(hlift_builder_native(builder, "host", "visit", "o:i", visit, NULL, NULL));
    FAILS(HLIFT_ERROR_LINK, "host@twice", hlift_builder_build(builder, versions[0], &instance));

    int calls = 0;
    char printed[256] = "";
    builder = hlift_builder_new(engine);
    MUST(hlift_builder_native(builder, "host", "twice", "i:i", twice, &calls, finalize));
    MUST(hlift_builder_native(builder, "host", "greet", "s:s", greet, NULL, NULL));
    MUST(hlift_builder_native(builder, "host", "visit", "o:i", visit, NULL, NULL));
    MUST(hlift_builder_native(builder, "host", "weigh", "ifbfsiiii:f", weigh, NULL, NULL));
    MUST(hlift_builder_native(builder, "host", "widen", "if?:f", widen, NULL, NULL));
    MUST(hlift_builder_args(builder, (const char *[]){"a", "b"}, 2));
    hlift_builder_output(builder, collect, printed, NULL);
    MUST(hlift_builder_build(builder, versions[0], &instance));
    game = hlift_instance_context(instance);
    CHECK(!printed[0]);
    MUST(hlift_run_main(game));
    CHECK(!strcmp(printed, "main with [a,b]\n"));

    hlift_function *add;
    hlift_value pair[] = {integer(2), real(0.5)};
    FAILS(HLIFT_ERROR_NOT_FOUND, "Script.absent", hlift_function_find(game, "Script.absent", ":v", &add));
    FAILS(HLIFT_ERROR_TYPE, "Script.add", hlift_function_find(game, "Script.add", "sf:f", &add));
    MUST(hlift_function_find(game, "Script.add", "if:f", &add));
    MUST(hlift_function_call(game, add, pair, 2, &result));
    CHECK(result.kind == HLIFT_FLOAT && result.as.real == 2.5);
    FAILS(HLIFT_ERROR_TYPE, "2 arguments", hlift_function_call(game, add, pair, 1, &result));
    MUST(call("Script.shout", "s:s", text("é€"), none, &result));
    CHECK(take_text(&result, "É€2"));
    FAILS(HLIFT_ERROR_TYPE, "UTF-8", call("Script.shout", "s:s", text("\xff"), none, &result));
    MUST(call("Script.viaHost", "i:s", integer(4), none, &result));
    CHECK(take_text(&result, "hello20") && calls == 1);
    MUST(call("Script.catching", "s:s", text(""), none, &result));
    CHECK(take_text(&result, "caught no name"));
    MUST(call("Script.mixedArguments", ":f", none, none, &result));
    CHECK(result.kind == HLIFT_FLOAT && result.as.real == 1201.5);

    hlift_object *boss, *list, *made;
    hlift_method *hit;
    hlift_value name = text("ogre"), items[] = {integer(1), integer(4)};
    MUST(hlift_construct(game, "Boss", &name, 1, &boss));
    MUST(hlift_method_find(game, "Player.hit", "i:f", &hit));
    MUST(hlift_method_call(game, hit, boss, &items[1], 1, &result));
    CHECK(result.as.real == 98);
    name = text("troll");
    MUST(hlift_object_set(game, boss, "label", &name));
    hlift_heap_collect();
    MUST(hlift_object_call(game, boss, "name", NULL, 0, &result));
    CHECK(take_text(&result, "troll"));
    MUST(hlift_object_type_name(game, boss, &result));
    CHECK(take_text(&result, "Boss"));
    MUST(call("Script.echo", "?:?", object(boss), none, &result));
    CHECK(hlift_object_same(result.as.object, boss));
    hlift_value_clear(&result);

    size_t length;
    MUST(hlift_array_new(game, items, 2, &list));
    MUST(call("Script.halves", "o:o", object(list), none, &result));
    MUST(hlift_array_read(game, result.as.object, pair, 1, &length));
    CHECK(length == 2 && pair[0].as.real == 0.5);
    hlift_value_clear(&result);
    MUST(hlift_closure_new(game, 1, greet, NULL, NULL, &made));
    MUST(call("Script.mapped", "oo:s", object(list), object(made), &result));
    CHECK(take_text(&result, "hello hello"));
    hlift_object_free(made);
    uint8_t bytes[] = {1, 2, 3};
    MUST(hlift_bytes_new(game, bytes, 3, &made));
    MUST(call("Script.reversed", "o:o", object(made), none, &result));
    MUST(hlift_bytes_read(game, result.as.object, bytes, 3, &length));
    CHECK(length == 3 && bytes[0] == 3);
    hlift_value_clear(&result);
    hlift_object_free(made);

    hlift_error *error = call("Script.fail", "s:i", text("oops"), none, NULL);
    CHECK(error && strstr(hlift_error_stack(error), "Script.fail(Script.hx:") && hlift_error_exception(error));
    FAILS(HLIFT_ERROR_EXCEPTION, "oops", error);
    FAILS(HLIFT_ERROR_STACK_OVERFLOW, "", call("Script.recurse", "i:i", integer(0), none, NULL));
    error = call("Script.quit", "i:v", integer(3), none, NULL);
    CHECK(error && hlift_error_exit_status(error) == 3);
    FAILS(HLIFT_ERROR_EXIT, "3", error);
    MUST(hlift_set_deadline(game, 0.02));
    FAILS(HLIFT_ERROR_DEADLINE_PASSED, "", call("Script.stall", "s:v", text("loop"), none, NULL));
    hlift_profile *profile = NULL;
    for (int attempt = 0; attempt < 500 && !profile; attempt++) {
        hlift_profiler *profiler;
        MUST(hlift_profiler_start(1000, &profiler));
        MUST(hlift_set_deadline(game, 0.05));
        FAILS(HLIFT_ERROR_DEADLINE_PASSED, "", call("Script.stall", "s:v", text("loop"), none, NULL));
        profile = hlift_profiler_finish(profiler);
    }
    CHECK(profile && strstr(hlift_profile_summary(profile), "Script.stall") && *hlift_profile_speedscope(profile) == '{');
    hlift_profile_free(profile);
    MUST(hlift_set_deadline(game, -1));

    uint64_t figure;
    hlift_heap_set_limit(32 << 20);
    MUST(call("Script.hoard", ":s", none, none, &result));
    CHECK(take_text(&result, "Out of memory"));
    MUST(hlift_heap_stat("used_bytes", &figure));
    CHECK(figure <= 40 << 20);
    hlift_heap_set_limit(0);
    MUST(hlift_heap_write_snapshot("host.heapsnapshot"));
    CHECK(remove("host.heapsnapshot") == 0);
    FAILS(HLIFT_ERROR_HOST, "no/such", hlift_heap_write_snapshot("no/such"));

    hlift_prepared *prepared;
    hlift_report *report;
    FAILS(HLIFT_ERROR_RELOAD_REFUSED, "Vertex", hlift_reload(game, versions[2], NULL));
    MUST(hlift_reload_prepare(game, versions[1], &prepared));
    MUST(hlift_reload_apply(game, prepared, &report));
    CHECK(!strcmp(hlift_report_entry(report, HLIFT_INITIALISED, 0), "Script.fresh") && !hlift_report_entry(report, HLIFT_INITIALISED, 1));
    hlift_report_free(report);
    length = 1;
    MUST(hlift_compile_all(game, count_done, &length));
    MUST(hlift_engine_stat(engine, "native_functions", &figure));
    CHECK(length == 0 && figure > 100);
    /* Compiled code passes arguments otherwise than the interpreter. */
    MUST(call("Script.mixedArguments", ":f", none, none, &result));
    CHECK(result.as.real == 1201.5);
    MUST(call("Script.viaHost", "i:s", integer(4), none, &result));
    CHECK(take_text(&result, "hello20"));
    pair[0] = integer(2), pair[1] = real(0.5);
    MUST(hlift_function_call(game, add, pair, 2, &result));
    CHECK(result.as.real == 102.5);
    MUST(hlift_static_get(game, "Script.fresh", &result));
    CHECK(result.as.integer == 20);

    hlift_instance_free(instance);
    hlift_object_free(boss), hlift_object_free(list), hlift_function_free(add), hlift_method_free(hit);
    hlift_engine_free(engine);
    for (int i = 0; i < 3; i++) hlift_module_free(versions[i]);
    CHECK(finalized == 1);
    return 0;
}
