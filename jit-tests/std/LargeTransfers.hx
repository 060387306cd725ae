import haxe.io.Bytes;
import sys.net.*;
import sys.thread.Thread;

/** One blocking write delivers more than the system's buffers hold, to a socket and to a child.
	HashLink hangs here: its collector waits for the thread that is sending. **/
class LargeTransfers {
	static function main() {
		final data = Bytes.alloc(8 << 20);
		data.set(data.length - 1, 42);
		final main = Thread.current();
		function drain(input:haxe.io.Input, length:Int)
			Thread.create(() -> main.sendMessage(input.read(length).get(length - 1)));

		final loopback = new Host("127.0.0.1"), server = new Socket(), client = new Socket();
		server.bind(loopback, 0);
		server.listen(1);
		client.connect(loopback, server.host().port);
		drain(server.accept().input, data.length);
		Sys.println('${client.output.writeBytes(data, 0, data.length)} ${Thread.readMessage(true)}');

		// Bound, so that no other program has the port, but not listening.
		final deaf = new Socket();
		deaf.bind(loopback, 0);
		Sys.println(try {new Socket().connect(loopback, deaf.host().port); "connected";} catch (e) "refused");

		final cat = new sys.io.Process("cat", []), length = 1 << 20;
		drain(cat.stdout, length);
		Sys.println('${cat.stdin.writeBytes(data, data.length - length, length)} ${Thread.readMessage(true)}');
	}
}
