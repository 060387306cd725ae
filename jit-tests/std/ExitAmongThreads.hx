// Windows kills the other threads before the last one tidies up, and they may hold any lock.
class ExitAmongThreads {
	static function main() {
		var started = new sys.thread.Lock();
		for (_ in 0...3)
			sys.thread.Thread.create(() -> {
				started.release();
				while (true) {
					var done = new sys.thread.Lock();
					sys.thread.Thread.create(() -> done.release());
					done.wait();
				}
			});
		for (_ in 0...3) started.wait();
		Sys.sleep(0.02);
		Sys.println("ending");
		Sys.exit(0);
	}
}
