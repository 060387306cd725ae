// Dead objects that share their cards with live ones are scanned whenever those are written to. That must not keep
// alive what they point to, or a dead chain would lose only one link in each cycle.
class DeadNeighboursKeepNothing {
	static inline final CHAINS = 200;
	static inline final LINKS = 12;
	static inline final PAYLOAD_BYTES = 2 << 20;

	// Enough that a cycle lasts for more than one pause.
	static var ballast = [for (i in 0...400000) new Link(null)];

	static function main() {
		final neighbours = [];
		final chains = [for (i in 0...CHAINS) chain(neighbours)];
		hl.Gc.major();
		while (chains.length > 0) {
			load(chains.pop());
			for (neighbour in neighbours)
				neighbour.next = neighbour;
		}
		final peak = process.Status.peakMegabytes();
		Sys.println(peak < 200 ? "memory stayed small" : 'memory reached $peak MB');
	}

	static function chain(neighbours:Array<Link>):Link {
		var first = null;
		for (i in 0...LINKS) {
			first = new Link(first);
			neighbours.push(new Link(null));
		}
		return first;
	}

	static function load(link:Link) {
		while (link.next != null)
			link = link.next;
		link.payload = new hl.Bytes(PAYLOAD_BYTES);
		link.payload.fill(0, PAYLOAD_BYTES, 1);
	}
}

class Link {
	public var next:Link;
	public var payload:hl.Bytes;

	public function new(next:Link) {
		this.next = next;
	}
}
