//! group: applications
import common.Checksum;
import common.Rng;
import haxe.Serializer;
import haxe.Unserializer;
import haxe.io.BytesInput;
import haxe.io.BytesOutput;

enum Gear {
	Nothing;
	Weapon(name:String, damage:Int);
	Potion(strength:Float);
}

class Hero {
	public var name:String;
	public var level:Int;
	public var position:{x:Float, y:Float};
	public var gear:Array<Gear> = [];
	public var skills = new haxe.ds.List<String>();
	public var quests:Map<String, Int> = [];

	public function new() {}
}

/** Serialisation: a party is saved and loaded with `haxe.Serializer`, then in a binary format of its own. **/
class SaveGames {
	static inline final ROUNDS = 200;

	static final rng = new Rng(47);
	static final questNames = ["ferry", "mine", "tower"];

	static function recruit():Hero {
		final hero = new Hero();
		hero.name = '${rng.word()} of ${rng.word()} ${rng.below(100)}';
		hero.level = rng.below(60);
		hero.position = {x: rng.below(8000) / 8, y: rng.below(8000) / 8};
		for (i in 0...6) {
			hero.gear.push(rng.pick([Nothing, Weapon(rng.word(), rng.below(500)), Potion(rng.below(64) / 16)]));
			hero.skills.add(rng.word());
		}
		for (quest in questNames)
			hero.quests[quest] = rng.below(10);
		return hero;
	}

	static function writeText(out:BytesOutput, text:String) {
		final bytes = haxe.io.Bytes.ofString(text);
		out.writeUInt16(bytes.length);
		out.write(bytes);
	}

	static function write(out:BytesOutput, hero:Hero) {
		writeText(out, hero.name);
		out.writeInt32(hero.level);
		out.writeDouble(hero.position.x);
		out.writeDouble(hero.position.y);
		for (item in hero.gear) {
			out.writeByte(item.getIndex());
			switch item {
				case Nothing:
				case Weapon(name, damage):
					writeText(out, name);
					out.writeInt16(damage);
				case Potion(strength):
					out.writeFloat(strength);
			}
		}
		for (skill in hero.skills)
			writeText(out, skill);
		for (quest in questNames)
			out.writeByte(hero.quests[quest]);
	}

	static function check(input:BytesInput) {
		final text = () -> Checksum.addText(input.readString(input.readUInt16()));
		text();
		Checksum.add(input.readInt32());
		Checksum.add(Std.int(input.readDouble() * 8 + input.readDouble() * 8));
		for (i in 0...6) {
			switch input.readByte() {
				case 1:
					text();
					Checksum.add(input.readInt16());
				case 2:
					Checksum.add(Std.int(input.readFloat() * 16));
				case _:
			}
		}
		for (i in 0...6)
			text();
		for (quest in questNames)
			Checksum.add(input.readByte());
	}

	static function main() {
		var party = [for (i in 0...100) recruit()];
		for (round in 0...ROUNDS) {
			party[rng.below(party.length)] = recruit();
			party = Unserializer.run(Serializer.run(party));
			final out = new BytesOutput();
			for (hero in party)
				write(out, hero);
			final input = new BytesInput(out.getBytes());
			while (input.position < input.length)
				check(input);
		}
		Checksum.print();
	}
}
