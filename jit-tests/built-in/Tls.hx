// A client accepts only a server whose certificate it trusts, for the name that it asked for. The keys are for this test.
//! file: data/authority.pem data/server.pem data/stranger.pem data/server.key
import sys.net.Host;
import sys.ssl.*;

class Tls {
	static function attempt(label:String, certificate:String, configure:Socket->Void) {
		var server = new Socket(), done = new sys.thread.Lock();
		server.verifyCert = false;
		server.setCertificate(Certificate.loadFile(certificate), Key.loadFile("server.key"));
		server.bind(new Host("127.0.0.1"), 0);
		server.listen(1);
		sys.thread.Thread.create(() -> {
			var peer = server.accept();
			try {
				peer.handshake();
				var line = peer.input.readLine();
				peer.output.writeString(line.toUpperCase() + "\n");
			} catch (e:Dynamic) {}
			peer.close();
			done.release();
		});
		var client = new Socket();
		configure(client);
		var outcome = try {
			client.connect(new Host("127.0.0.1"), server.host().port);
			client.output.writeString(StringTools.rpad("ping", "!", 40000) + "\n");
			var reply = client.input.readLine();
			reply.substr(0, 5) + " " + reply.length + " from " + client.peerCertificate().commonName;
		} catch (e:Dynamic) "refused";
		client.close();
		done.wait();
		server.close();
		Sys.println(label + ": " + outcome);
	}

	static function trusting(name:String):Socket->Void {
		return client -> {
			client.setCA(Certificate.loadFile("authority.pem"));
			client.setHostname(name);
		};
	}

	static function main() {
		attempt("trusted", "server.pem", trusting("localhost"));
		attempt("other listed name", "server.pem", trusting("game.test"));
		attempt("wrong name", "server.pem", trusting("elsewhere.test"));
		attempt("untrusted issuer", "stranger.pem", trusting("localhost"));
		attempt("system's trust store", "server.pem", client -> client.setHostname("localhost"));
		attempt("verification off", "stranger.pem", client -> client.verifyCert = false);
	}
}
