//! gc-stress: 1
private typedef Database = hl.Abstract<"sqlite_database">;
private typedef Rows = hl.Abstract<"sqlite_result">;

/** A native that allocates must not have its own argument finalized meanwhile, although the caller has let go of it. **/
class LastUseOfHandle {
	@:hlNative("sqlite", "connect") static function connect(path:hl.Bytes):Database return null;

	@:hlNative("sqlite", "request") static function request(database:Database, sql:hl.Bytes):Rows return null;

	@:hlNative("sqlite", "result_get_fields") static function fields(rows:Rows):hl.NativeArray<hl.Bytes> return null;

	static final kept = new hl.NativeArray<Rows>(1);

	static function prepare(names:Array<String>) @:privateAccess {
		final database = connect(":memory:".bytes);
		kept[0] = request(database, ("SELECT " + names.map(name -> '1 AS $name').join(", ")).bytes);
		// This ends the first request, so that only its handle has the names.
		request(database, "SELECT 1".bytes);
	}

	static function wipeStack(depth:Int):Int return depth == 0 ? 0 : wipeStack(depth - 1) ^ depth;

	static function lastUse() {
		final rows = kept[0];
		kept[0] = null;
		return fields(rows);
	}

	static function main() {
		final names = [for (i in 0...40) 'column_number_$i'];
		for (round in 0...3) {
			prepare(names);
			wipeStack(100);
			Sys.println([for (name in lastUse()) @:privateAccess String.fromUCS2(name)].join(",") == names.join(","));
		}
	}
}
