// A thread that stays in C does not hold up collection, whether it says so or not; and C's own threads can call in.
//! except: reference
import sample.Native;
import sys.thread.*;

class ForeignThreads {
	static function main() {
		var done = new Lock();
		for (saysSo in [true, false]) {
			Thread.create(() -> {
				var held = [for (i in 0...3) "held" + i];
				Native.waitForRelease(saysSo);
				Sys.println(held);
				done.release();
			});
			for (i in 0...5) {
				Sys.sleep(0.002);
				hl.Gc.major();
			}
			Native.release();
			done.wait();
		}
		Native.callFromThread(() -> {
			hl.Gc.major();
			Sys.println([for (i in 0...3) "from C " + i]);
			done.release();
		});
		done.wait();
	}
}
