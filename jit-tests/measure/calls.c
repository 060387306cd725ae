/* Times calls through the C API. The arguments are the module that Calls.hx builds, and the number of calls. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "hlift.h"

enum { RUNS = 5 };

static void must(hlift_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", hlift_error_message(error));
        exit(1);
    }
}

static hlift_error *host_next(void *data, const hlift_context *game, const hlift_value *args, size_t count,
                              hlift_value *result) {
    (void)data, (void)game, (void)count;
    result->kind = HLIFT_INT;
    result->as.integer = args[0].as.integer + 1;
    return NULL;
}

static int32_t call(const hlift_context *game, const hlift_function *function, int32_t integer) {
    hlift_value argument = {HLIFT_INT, {.integer = integer}}, result;
    must(hlift_function_call(game, function, &argument, 1, &result));
    return result.as.integer;
}

static int32_t call_often(const hlift_context *game, const hlift_function *function, int32_t calls) {
    int32_t count = 0;
    for (int32_t i = 0; i < calls; i++) count = call(game, function, count);
    return count;
}

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median time of one call, when `run` makes that many. */
static double time_each(int32_t (*run)(const hlift_context *, const hlift_function *, int32_t), const hlift_context *game,
                        const char *name, int32_t calls) {
    hlift_function *function;
    double times[RUNS];
    must(hlift_function_find(game, name, "i:i", &function));
    for (int i = 0; i < RUNS; i++) {
        double start = nanoseconds();
        if (run(game, function, calls) != calls) must(hlift_error_new("the count is wrong"));
        times[i] = nanoseconds() - start;
    }
    hlift_function_free(function);
    qsort(times, RUNS, sizeof *times, ascending);
    return times[RUNS / 2] / calls;
}

int main(int argc, char **argv) {
    if (argc != 3) must(hlift_error_new("usage: calls MODULE COUNT"));
    hlift_module *module;
    hlift_instance *instance;
    hlift_builder *builder = hlift_builder_new(hlift_engine_new(NULL));
    must(hlift_module_from_file(argv[1], &module));
    must(hlift_builder_native(builder, "host", "next", "i:i", host_next, NULL, NULL));
    must(hlift_builder_build(builder, module, &instance));

    const hlift_context *game = hlift_instance_context(instance);
    double inward = time_each(call_often, game, "Calls.next", atoi(argv[2]));
    double outward = time_each(call, game, "Calls.callHost", atoi(argv[2]));
    printf("a call from a C host to Haxe: %.1f ns; from Haxe to a C host: %.1f ns\n", inward, outward);
}
