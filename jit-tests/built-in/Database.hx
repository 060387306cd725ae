class Database {
	static function main() {
		var db = sys.db.Sqlite.open("scores é.db");
		db.request("CREATE TABLE scores (id INTEGER PRIMARY KEY, name TEXT, time REAL, won BOOL, data BLOB)");
		for (name in ["O'Hara", "é€😀", "'); DROP TABLE scores; --"])
			db.request('INSERT INTO scores (name, time, won, data) VALUES (${db.quote(name)}, 1.5, 1, x\'00ff\')');
		Sys.println(db.lastInsertId());
		db.startTransaction();
		Sys.println(db.request("DELETE FROM scores").length);
		db.rollback();
		db.close();
		db = sys.db.Sqlite.open("scores é.db");
		var rows = db.request("SELECT *, NULL AS absent FROM scores ORDER BY id");
		Sys.println(rows.nfields);
		for (row in rows) Sys.println([row.id, row.name, row.time, row.won, (row.data : haxe.io.Bytes).toHex(), row.absent]);
		Sys.println(db.request("SELECT count(*) FROM scores").getIntResult(0));
		try db.request("SELECT missing FROM scores") catch (e:Dynamic) Sys.println(e);
		db.close();
		sys.FileSystem.deleteFile("scores é.db");
	}
}
