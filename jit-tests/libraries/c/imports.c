/* The names in hl.h, for a Windows linker to find. This is never loaded. */

__declspec(dllexport) char hl_add_root, hl_alloc_array, hl_alloc_dynamic, hl_alloc_dynobj, hl_alloc_strbytes,
    hl_blocking, hl_copy_bytes, hl_dyn_call, hl_dyn_call_safe, hl_dyn_geti, hl_dyn_setd, hl_dyn_seti, hl_gc_alloc_gen,
    hl_get_thread, hl_hash_utf8, hl_register_thread, hl_remove_root, hl_rethrow, hl_sys_sleep, hl_thread_start,
    hl_throw, hl_to_string, hl_to_utf16, hl_to_utf8, hl_unregister_thread, hlt_abstract, hlt_bytes, hlt_dyn, hlt_f64,
    hlt_i32;
