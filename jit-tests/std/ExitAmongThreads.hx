// Windows kills the other threads before the last one tidies up, and they may hold any lock. These often hold the
// heap's, and that of the list of threads.
class ExitAmongThreads {
	@:hlNative("std", "thread_current") static function current():hl.Abstract<"hl_thread"> return null;

	@:hlNative("std", "thread_set_name") static function setName(thread:hl.Abstract<"hl_thread">, name:hl.Bytes) {}

	static function main() {
		var started = new sys.thread.Lock();
		for (work in [() -> hl.Gc.stats().currentMemory, () -> { setName(current(), haxe.io.Bytes.alloc(4)); 0.0; }])
			sys.thread.Thread.create(() -> {
				started.release();
				while (true) work();
			});
		for (_ in 0...2) started.wait();
		Sys.sleep(0.02);
		Sys.println("ending");
		Sys.exit(0);
	}
}
