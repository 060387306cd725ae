//! group: applications
import common.Checksum;
import common.Rng;

/** Regular expressions: a server's log is split, matched, searched and rewritten. **/
class LogSearch {
	static inline final ROUNDS = 38;

	static final rng = new Rng(61);
	static final entry = ~/^(\d\d):(\d\d):(\d\d) \[(info|warn|error)\] (.*)$/;
	static final address = ~/\b(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})\b/;
	static final mail = ~/[a-zé0-9._]+@([a-zé]+)\.(?:example|test)/gi;
	static final setting = ~/([a-zé]+)=("[^"]*"|[0-9]+)/g;

	static function writeLine():String {
		final time = [24, 60, 60].map(limit -> StringTools.lpad(Std.string(rng.below(limit)), "0", 2)).join(":");
		final message = switch rng.below(4) {
			case 0: 'player ${rng.word()} joined from ${[for (i in 0...4) rng.below(256)].join(".")}';
			case 1: 'receipt  sent to ${rng.word()}.${rng.below(99)}@${rng.word().toUpperCase()}.example   today';
			case 2: 'changed ${rng.word()}="${rng.word()} ${rng.word()}" and ${rng.word()}=${rng.below(5000)}';
			case _: [for (i in 0...10) rng.word()].join(" ");
		}
		return '$time [${rng.pick(["info", "info", "warn", "error", "trace"])}] $message';
	}

	static function search(log:String) {
		for (line in ~/\r?\n/g.split(log)) {
			if (!entry.match(line))
				continue;
			Checksum.add(Std.parseInt(entry.matched(2)) + entry.matched(4).length);
			final message = ~/ {2,}/g.replace(entry.matched(5), " ");
			if (address.match(message))
				Checksum.add(Std.parseInt(address.matched(4)) + address.matchedPos().pos);
			Checksum.addText(mail.replace(message, "someone at $1"));
		}
		Checksum.add(setting.map(log, found -> found.matched(2) + ":" + found.matched(1).length).length);
		final repeated = ~/ ([a-z]+) \1 /;
		var position = 0;
		while (repeated.matchSub(log, position)) {
			position = repeated.matchedPos().pos + 1;
			Checksum.add(position);
		}
	}

	static function main() {
		final logs = [for (i in 0...10) [for (line in 0...200) writeLine()].join("\n")];
		for (round in 0...ROUNDS)
			for (log in logs)
				search(log);
		Checksum.print();
	}
}
