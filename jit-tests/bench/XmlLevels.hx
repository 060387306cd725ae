//! group: applications
import common.Checksum;
import common.Rng;
import haxe.xml.Access;

/** XML: a level is built as a document, printed, parsed again and queried. **/
class XmlLevels {
	static inline final ROUNDS = 90;

	static final rng = new Rng(53);

	static function element(parent:Xml, name:String, ?text:String):Xml {
		final child = Xml.createElement(name);
		if (text != null)
			child.addChild(Xml.createPCData(text));
		parent.addChild(child);
		return child;
	}

	static function buildLevel():Xml {
		final document = Xml.createDocument();
		final level = element(document, "level");
		for (depth in 0...4) {
			final layer = element(level, "layer");
			layer.set("name", rng.word());
			layer.addChild(Xml.createComment(' layer $depth '));
			element(layer, "tiles", [for (i in 0...200) rng.below(64)].join(","));
			for (id in 0...60) {
				final object = element(layer, "object");
				object.set("id", Std.string(id));
				object.set("x", Std.string(rng.below(4096) / 4));
				object.set("y", Std.string(rng.below(4096) / 4));
				if (rng.below(3) == 0)
					object.set("label", '"${rng.word()}" & ${rng.word()}');
				for (i in 0...rng.below(4))
					element(object, "property", '${rng.word()} < ${rng.below(100)}').set("key", rng.word());
			}
		}
		return document;
	}

	static function load(level:Access) {
		for (layer in level.nodes.layer) {
			Checksum.addText(layer.att.name);
			for (tile in layer.node.tiles.innerData.split(","))
				Checksum.add(Std.parseInt(tile));
			for (object in layer.nodes.object) {
				Checksum.add(Std.parseInt(object.att.id));
				Checksum.add(Std.int((Std.parseFloat(object.att.x) + Std.parseFloat(object.att.y)) * 4));
				if (object.has.label)
					Checksum.addText(object.att.label);
				for (property in object.elements)
					Checksum.addText(property.att.key + property.innerData);
			}
		}
	}

	static function main() {
		for (round in 0...ROUNDS) {
			final text = haxe.xml.Printer.print(buildLevel(), round % 2 == 0);
			Checksum.add(text.length);
			load(new Access(Xml.parse(text).firstElement()));
		}
		Checksum.print();
	}
}
