/* A library that does what third-party ones do. */

#include <stdatomic.h>
#include <string.h>

#include "hl.h"

static double mix(int a, double b, float c, int64_t d, bool e, int f, int g, int h, int i, int j) {
    return a + b * 10 + c * 100 + (double)(d >> 32) * 1000 + e * 10000 + f + g + h + i + j * 0.5;
}
PRIMITIVE(mix, "Pidflbiiiii_d")

static varray *squares(int count) {
    varray *boxes = hl_alloc_array(&hlt_dyn, count);
    for (int i = 0; i < count; i++) {
        vdynamic *box = hl_alloc_dynamic(&hlt_i32);
        box->v.i = i * i;
        ELEMENTS(boxes, vdynamic *)[i] = box;
    }
    return boxes;
}
PRIMITIVE(squares, "Pi_A")

static vdynamic *halved(vdynamic *source) {
    vdynamic *result = hl_alloc_dynobj();
    hl_dyn_setd(result, hl_hash_utf8("half"), hl_dyn_geti(source, hl_hash_utf8("whole"), &hlt_i32) / 2.0);
    return result;
}
PRIMITIVE(halved, "PD_D")

static int utf8_length(vstring *text) { return (int)strlen(hl_to_utf8(text->bytes)); }
PRIMITIVE(utf8_length, "POBi__i")

static vdynamic *kept;

static void keep(vdynamic *value) {
    kept = value;
    if (value) hl_add_root(&kept); else hl_remove_root(&kept);
}
PRIMITIVE(keep, "PD_v")

static vdynamic *recall(void) { return kept; }
PRIMITIVE(recall, "P_D")

/* Stores with no barrier, into an object that it reaches through the one that it kept. */
static void stamp(int index, int value) {
    vdynamic *box = hl_alloc_dynamic(&hlt_i32);
    box->v.i = value;
    varray *inner = ELEMENTS(kept, varray *)[0];
    ELEMENTS(inner, vdynamic *)[index] = box;
}
PRIMITIVE(stamp, "Pii_v")

static atomic_int finalized;
static void finalize(void *resource) { (void)resource; finalized++; }

static void *open_resource(void) {
    void (**resource)(void *) = hl_gc_alloc_gen(&hlt_abstract, 32, MEM_FINALIZER);
    *resource = finalize;
    return resource;
}
PRIMITIVE(open_resource, "P_Xresource_")

static int finalized_count(void) { return finalized; }
PRIMITIVE(finalized_count, "P_i")

static double call_directly(vclosure *f, int a, double b) {
    if (f->has_value) return ((double (*)(void *, int, double))f->fun)(f->value, a, b);
    return ((double (*)(int, double))f->fun)(a, b);
}
PRIMITIVE(call_directly, "PPid_did_d")

static vdynamic *call_dynamically(vdynamic *f, int a) {
    vdynamic on_stack = {&hlt_i32, {.i = a}}, *args[] = {&on_stack};
    return hl_dyn_call((vclosure *)f, args, 1);
}
PRIMITIVE(call_dynamically, "PDi_D")

static void fail(int code) { hl_throw(hl_alloc_strbytes(u"failed with %d in %s", code, u"C")); }
PRIMITIVE(fail, "Pi_v")

/* What the macro `hl_trap` does. */
static vdynamic *trapped(vclosure *f) {
    thread_info *thread = hl_get_thread();
    trap context = {.previous = thread->current};
    thread->current = &context;
    if (setjmp(context.buffer)) return thread->exception;
    hl_dyn_call(f, NULL, 0);
    thread->current = context.previous;
    return NULL;
}
PRIMITIVE(trapped, "PP_v_D")

static atomic_int is_released;

static void wait_for_release(bool says_so) {
    if (says_so) hl_blocking(true);
    while (!atomic_exchange(&is_released, 0)) {}
    if (says_so) hl_blocking(false);
}
PRIMITIVE(wait_for_release, "Pb_v")

static void release(void) { is_released = 1; }
PRIMITIVE(release, "P_v")

static vclosure *callback;

static void worker(void *unused) {
    bool threw;
    hl_register_thread(&unused);
    hl_dyn_call_safe(callback, NULL, 0, &threw);
    hl_remove_root(&callback);
    hl_unregister_thread();
}

static void call_from_thread(vclosure *f) {
    callback = f;
    hl_add_root(&callback);
    hl_thread_start(worker, NULL, false);
}
PRIMITIVE(call_from_thread, "PP_v_v")

static void crash(void) { *(volatile int *)8 = 1; }
PRIMITIVE(crash, "P_v")
