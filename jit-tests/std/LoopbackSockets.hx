import haxe.io.Bytes;
import sys.net.*;

/** TCP and UDP between sockets of this program: blocking, timeouts and `select`. **/
class LoopbackSockets {
	static function attempt(run:() -> Dynamic) {
		Sys.println(try run() catch (e) e.message);
	}

	static function main() {
		final loopback = new Host("127.0.0.1");
		Sys.println('$loopback ${StringTools.hex(loopback.ip)}');
		final server = new Socket();
		server.bind(loopback, 0);
		server.listen(1);
		Sys.println(Socket.select([server], null, null, 0.01).read.length);

		final client = new Socket();
		client.connect(loopback, server.host().port);
		client.setFastSend(true);
		final ready = Socket.select([client, server], [client], [client]);
		Sys.println('${ready.read[0] == server} ${ready.read.length} ${ready.write.length} ${ready.others.length}');
		final served = server.accept();
		Sys.println(served.peer().port == client.host().port);

		client.setTimeout(0.02);
		attempt(() -> client.input.readByte());
		served.setBlocking(false);
		attempt(() -> served.input.readByte());
		served.setBlocking(true);

		client.write("héllo\nworld");
		client.output.writeByte("!".code);
		client.shutdown(false, true);
		Sys.println(served.input.readLine() + " " + served.read());
		attempt(() -> served.input.readByte());
		for (socket in [client, served, server])
			socket.close();
		attempt(() -> client.input.readByte());

		final sender = new UdpSocket(), receiver = new UdpSocket();
		sender.bind(loopback, 0);
		receiver.bind(loopback, 0);
		final to = new Address(), from = new Address(), buffer = Bytes.alloc(16);
		to.host = loopback.ip;
		to.port = receiver.host().port;
		sender.sendTo(Bytes.ofString("ping"), 0, 4, to);
		final count = receiver.readFrom(buffer, 0, buffer.length, from);
		Sys.println('${buffer.getString(0, count)} ${from.port == sender.host().port}');
	}
}
