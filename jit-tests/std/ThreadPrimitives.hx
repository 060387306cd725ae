import sys.thread.*;

/** Locks, mutexes, queues and thread-local slots, between threads and across collections. **/
class ThreadPrimitives {
	static function main() {
		final done = new Lock();
		Sys.println([done.wait(0), done.wait(0.01), done.wait(-1)]);

		final mutex = new Mutex();
		var counter = 0;
		final local = new Tls<String>();
		local.value = "main " + counter;
		final queue = new Deque<Array<Int>>();
		for (id in 0...4)
			Thread.create(() -> {
				final fresh = local.value == null;
				local.value = "thread " + id;
				for (i in 0...500) {
					mutex.acquire();
					mutex.acquire();
					counter++;
					mutex.release();
					mutex.release();
					queue.add([fresh && local.value == "thread " + id ? 1 : 0]);
				}
				done.release();
			});
		var sum = 0;
		for (i in 0...1000)
			sum += queue.pop(true)[0];
		for (id in 0...4)
			done.wait();
		hl.Gc.major();
		for (i in 0...1000)
			sum += queue.pop(false)[0];
		Sys.println('$counter $sum ${local.value} ${queue.pop(false)}');

		queue.add([2]);
		queue.push([1]);
		queue.add(null);
		Sys.println([for (i in 0...3) Std.string(queue.pop(true))]);

		final main = Thread.current();
		mutex.acquire();
		final other = Thread.create(() -> main.sendMessage([mutex.tryAcquire(), Thread.readMessage(true) == Thread.current()]));
		other.sendMessage(other);
		Sys.println(Thread.readMessage(true));
	}
}
