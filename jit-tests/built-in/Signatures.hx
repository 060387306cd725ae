//! file: data/server.pem data/server.key data/server.pub
import haxe.io.Bytes;
import sys.ssl.*;

class Signatures {
	static function main() {
		var certificate = Certificate.loadFile("server.pem"), data = Bytes.ofString("saved game");
		Sys.println([certificate.commonName, certificate.subject("O"), certificate.issuer("CN")]);
		Sys.println(certificate.altNames);
		Sys.println(certificate.notAfter.getFullYear() - certificate.notBefore.getFullYear() >= 99);
		for (algorithm in ["MD5", "SHA1", "SHA256", "SHA512"]) Sys.println(Digest.make(data, cast algorithm).toHex());
		var signature = Digest.sign(data, Key.loadFile("server.key"), DigestAlgorithm.SHA256), key = Key.loadFile("server.pub", true);
		Sys.println(haxe.crypto.Md5.make(signature).toHex());
		Sys.println(Digest.verify(data, signature, key, DigestAlgorithm.SHA256));
		Sys.println(Digest.verify(Bytes.ofString("saved gamE"), signature, key, DigestAlgorithm.SHA256));
		try Key.readPEM("not a key", false) catch (e:Dynamic) Sys.println("bad key refused");
		try Certificate.fromString("not a certificate") catch (e:Dynamic) Sys.println("bad certificate refused");
	}
}
