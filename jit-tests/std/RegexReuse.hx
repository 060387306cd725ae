/** Patterns give the same answers however often they have run, and objects with one pattern keep their own matches. **/
class RegexReuse {
	static function attempt(run:() -> Dynamic) {
		Sys.println(try run() catch (e) e.message);
	}

	static function describe(text:String):String {
		final pattern = ~/(\w+)(?:@(\w+))?(!)?\s*(.)?/;
		return pattern.match(text) ? [for (i in 0...5) pattern.matched(i)].join("|") : "none";
	}

	static function main() {
		final subjects = ["é@x! 😀", "word", "-", "", "a@b c"];
		final first = subjects.map(describe);
		var same = true;
		for (i in 0...2000)
			same = same && describe(subjects[i % 5]) == first[i % 5];
		Sys.println('$first $same');

		final one = ~/\d+/, two = ~/\d+/;
		one.match("a12");
		two.match("345");
		Sys.println([one.matchedPos().pos, two.matchedPos().pos]);
		Sys.println([new EReg("a", "i").match("A"), new EReg("a", "").match("A")]);

		final long = [for (i in 0...20000) "ab"].join("");
		Sys.println(~/^(a|b)*$/.match(long));
		Sys.println(~/b/g.split(long).length);
		Sys.println([~/[^a-z]/.match("😀".charAt(0)), ~/[^a-z]/.match("😀".charAt(1))]);
		Sys.println([~/^b/.matchSub("ab", 1), ~/(?<=a)b$/.matchSub("abc", 1, 1)]);

		attempt(() -> new EReg("(a", ""));
		attempt(() -> ~/a/.matched(0));
		attempt(() -> one.matched(1));
		attempt(() -> one.matchSub("1", 2));
	}
}
