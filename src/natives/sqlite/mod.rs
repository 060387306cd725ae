//! The `sqlite` library, behind `sys.db.Sqlite`.

mod connection;

use std::sync::Arc;

use parking_lot::Mutex;

use self::connection::{Cell, Connection, Error, Request};
use super::abi::{Abstract, Named, Native, Null, natives};
use super::std::text::c_string;
use crate::gc;
use crate::runtime::{self, Array, Bytes, Dyn, Headed, Result, Thrown, Type, Value};

pub(super) const TABLES: &[&[Native]] = &[natives![
    connect / 1,
    close,
    request / 2,
    last_id,
    result_next,
    result_get,
    result_get_int,
    result_get_float,
    result_get_length,
    result_get_nfields,
    result_get_fields,
]];

#[derive(Clone)]
struct Database(Arc<Mutex<Connection>>);

impl Named for Database {
    const NAME: &'static str = "sqlite_database";
}

impl Database {
    /// A query can take long, so both it and the wait for another thread's let collections go ahead.
    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> T) -> T {
        gc::blocking(|| work(&mut self.0.lock()))
    }
}

struct Rows {
    database: Database,
    request: Arc<Request>,
}

impl Named for Rows {
    const NAME: &'static str = "sqlite_result";
}

impl Drop for Rows {
    /// An unfinished query keeps the file locked. If the connection is busy, it has or will soon have ended this one.
    fn drop(&mut self) {
        if let Some(mut connection) = self.database.0.try_lock() {
            connection.abandon(&self.request);
        }
    }
}

impl From<Error> for Thrown {
    fn from(Error(reason): Error) -> Thrown {
        runtime::error(format_args!("SQLite error: {reason}"))
    }
}

/// # Safety
/// `path` must be a string's bytes.
unsafe fn connect(path: Bytes) -> Result<Abstract<Database>> {
    // SAFETY: the caller's promise.
    let path = unsafe { path.units() };
    Abstract::new(Database(Arc::new(gc::blocking(|| Connection::open(path))?.into())))
}

fn close(database: Abstract<Database>) {
    database.with(Connection::close);
}

fn last_id(database: Abstract<Database>) -> Result<i32> {
    Ok(database.with(|connection| connection.last_row_id())? as i32)
}

/// # Safety
/// `sql` must be a string's bytes.
unsafe fn request(database: Abstract<Database>, sql: Bytes) -> Result<Abstract<Rows>> {
    // SAFETY: the caller's promise.
    let sql = unsafe { sql.units() };
    let request = database.with(|connection| connection.prepare(sql))?;
    Abstract::new(Rows { database: Database::clone(&database), request })
}

/// How many rows the request changed, or null if it is a query.
fn result_get_length(rows: Abstract<Rows>) -> Result<Option<Null<i32>>> {
    rows.request.columns.is_empty().then(|| Null::new(rows.request.changes())).transpose()
}

fn result_get_nfields(rows: Abstract<Rows>) -> i32 {
    rows.request.columns.len() as i32
}

fn result_get_fields(rows: Abstract<Rows>) -> Result<Array> {
    Array::collect(Type::BYTES, &rows.request.columns, |column| Bytes::from_units(&column.name))
}

fn result_next(rows: Abstract<Rows>) -> Result<Option<Array>> {
    let row = rows.database.with(|connection| connection.next_row(&rows.request))?;
    row.map(|row| Array::collect(Type::DYN, row, to_dynamic)).transpose()
}

/// A blob is an array of its bytes and their count.
fn to_dynamic(cell: Cell) -> Result<Option<Dyn>> {
    let (word, ty) = match cell {
        Cell::Null => return Ok(None),
        Cell::Bool(value) => (value.to_word(), Type::BOOL),
        Cell::Int(value) => (value.to_word(), Type::I32),
        Cell::Float(value) => (value.to_word(), Type::F64),
        Cell::Text(text) => (Bytes::from_units(&text)?.to_word(), Type::BYTES),
        Cell::Blob(blob) => {
            let parts = [(c_string(&blob)?.to_word(), Type::BYTES), ((blob.len() as i32).to_word(), Type::I32)];
            return Ok(Some(Array::collect(Type::DYN, parts, |(word, ty)| Dyn::boxed(word, ty))?.as_dyn()));
        }
    };
    Dyn::boxed(word, ty).map(Some)
}

fn result_get(rows: Abstract<Rows>, column: i32) -> Result<Option<Bytes>> {
    let text = rows.database.with(|connection| connection.field(&rows.request, column, |field| field.text()))?;
    text.flatten().map(|text| Bytes::from_units(&text)).transpose()
}

fn result_get_int(rows: Abstract<Rows>, column: i32) -> Result<Option<Null<i32>>> {
    rows.database
        .with(|connection| connection.field(&rows.request, column, |field| field.int()))?
        .map(Null::new)
        .transpose()
}

fn result_get_float(rows: Abstract<Rows>, column: i32) -> Result<Option<Null<f64>>> {
    rows.database
        .with(|connection| connection.field(&rows.request, column, |field| field.float()))?
        .map(Null::new)
        .transpose()
}
