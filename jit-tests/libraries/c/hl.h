/* The part of HashLink's C interface that these tests use, declared from its documented layout. */

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define IMPORT __declspec(dllimport) extern
#define EXPORT __declspec(dllexport)
#else
#define IMPORT extern
#define EXPORT
#endif

typedef uint16_t uchar;
typedef struct hl_type { int kind; void *detail, *vtable, *marks; } hl_type;
typedef struct { hl_type *t; union { int i; double d; void *ptr; } v; } vdynamic;
typedef struct { hl_type *t, *at; int size, padding; } varray;
typedef struct { hl_type *t; void *fun; int has_value, stack_count; void *value; } vclosure;
typedef struct { hl_type *t; uchar *bytes; int length; } vstring;

typedef struct trap { jmp_buf buffer; struct trap *previous; vdynamic *filter; } trap;
typedef struct { int id, blocking; void *stack[2]; trap *current, *uncaught; vclosure *handler; vdynamic *exception; } thread_info;

enum { MEM_DYNAMIC, MEM_RAW, MEM_NO_POINTERS, MEM_FINALIZER };

#define ELEMENTS(array, type) ((type *)((varray *)(array) + 1))

/* Exports a function under the name that a module imports, with its signature. */
#define PRIMITIVE(name, signature) \
    EXPORT void *hlp_##name(const char **out) { *out = signature; return (void *)name; }

IMPORT hl_type hlt_i32, hlt_f64, hlt_dyn, hlt_bytes, hlt_abstract;
IMPORT void *hl_gc_alloc_gen(hl_type *, int size, int flags);
IMPORT void hl_add_root(void *), hl_remove_root(void *);
IMPORT varray *hl_alloc_array(hl_type *, int size);
IMPORT vdynamic *hl_alloc_dynamic(hl_type *), *hl_alloc_dynobj(void), *hl_alloc_strbytes(const uchar *, ...);
IMPORT void *hl_copy_bytes(const void *, int size);
IMPORT int hl_hash_utf8(const char *);
IMPORT int hl_dyn_geti(vdynamic *, int name, hl_type *);
IMPORT void hl_dyn_seti(vdynamic *, int name, hl_type *, int), hl_dyn_setd(vdynamic *, int name, double);
IMPORT vdynamic *hl_dyn_call(vclosure *, vdynamic **, int count), *hl_dyn_call_safe(vclosure *, vdynamic **, int count, bool *threw);
IMPORT void hl_throw(vdynamic *), hl_rethrow(vdynamic *);
IMPORT char *hl_to_utf8(const uchar *);
IMPORT uchar *hl_to_utf16(const char *), *hl_to_string(vdynamic *);
IMPORT void hl_blocking(bool), hl_register_thread(void *stack_top), hl_unregister_thread(void);
IMPORT void *hl_thread_start(void (*)(void *), void *argument, bool registers);
IMPORT thread_info *hl_get_thread(void);
IMPORT void hl_sys_sleep(double seconds);
