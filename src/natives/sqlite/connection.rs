//! A connection as HashLink uses one: in UTF-16, with one request under way, which the next one ends.

use std::ffi::{CStr, c_int};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::{ptr, slice};

use rusqlite::ffi::{self as ffi, sqlite3, sqlite3_stmt};

// The bindings leave out the UTF-16 functions.
unsafe extern "C" {
    fn sqlite3_open16(path: *const u16, db: *mut *mut sqlite3) -> c_int;
    fn sqlite3_prepare16_v2(
        db: *mut sqlite3,
        sql: *const u16,
        size: c_int,
        statement: *mut *mut sqlite3_stmt,
        tail: *mut *const u16,
    ) -> c_int;
    fn sqlite3_column_name16(statement: *mut sqlite3_stmt, column: c_int) -> *const u16;
    fn sqlite3_column_text16(statement: *mut sqlite3_stmt, column: c_int) -> *const u16;
}

pub(super) struct Error(pub(super) String);

type Result<T> = std::result::Result<T, Error>;

pub(super) enum Cell {
    Null,
    Bool(bool),
    Int(i32),
    Float(f64),
    Text(Vec<u16>),
    Blob(Vec<u8>),
}

pub(super) struct Column {
    pub(super) name: Vec<u16>,
    is_bool: bool,
}

/// What is known of a request, also after it has ended.
pub(super) struct Request {
    pub(super) columns: Vec<Column>,
    changes: AtomicI32,
}

impl Request {
    /// How many rows it changed, once it has ended.
    pub(super) fn changes(&self) -> i32 {
        self.changes.load(Relaxed)
    }
}

/// Null for SQL that holds no statement, which every function used on it accepts.
struct Statement(*mut sqlite3_stmt);

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: this owns the statement.
        unsafe { ffi::sqlite3_finalize(self.0) };
    }
}

/// A column of a statement's current row.
pub(super) struct Field<'a>(&'a Statement, c_int);

impl Field<'_> {
    pub(super) fn int(&self) -> i32 {
        // SAFETY: the statement is alive.
        unsafe { ffi::sqlite3_column_int(self.0.0, self.1) }
    }

    pub(super) fn float(&self) -> f64 {
        // SAFETY: the statement is alive.
        unsafe { ffi::sqlite3_column_double(self.0.0, self.1) }
    }

    pub(super) fn text(&self) -> Option<Vec<u16>> {
        // SAFETY: the statement is alive, and gives null or text with a NUL.
        unsafe { copy_text(sqlite3_column_text16(self.0.0, self.1)) }
    }

    fn blob(&self) -> Vec<u8> {
        // SAFETY: the statement is alive, and gives null or bytes of the length that it then reports.
        unsafe {
            let (start, len) =
                (ffi::sqlite3_column_blob(self.0.0, self.1), ffi::sqlite3_column_bytes(self.0.0, self.1));
            if start.is_null() { Vec::new() } else { slice::from_raw_parts(start.cast(), len as usize).to_vec() }
        }
    }

    fn cell(&self, column: &Column) -> Cell {
        // SAFETY: the statement is alive.
        match unsafe { ffi::sqlite3_column_type(self.0.0, self.1) } {
            ffi::SQLITE_INTEGER if column.is_bool => Cell::Bool(self.int() != 0),
            ffi::SQLITE_INTEGER => Cell::Int(self.int()),
            ffi::SQLITE_FLOAT => Cell::Float(self.float()),
            ffi::SQLITE_TEXT => self.text().map_or(Cell::Null, Cell::Text),
            ffi::SQLITE_BLOB => Cell::Blob(self.blob()),
            _ => Cell::Null,
        }
    }

    fn column(&self) -> Column {
        // SAFETY: the statement is alive, and gives null or text with a NUL.
        unsafe {
            let declared = ffi::sqlite3_column_decltype(self.0.0, self.1);
            let is_bool = !declared.is_null() && CStr::from_ptr(declared) == c"BOOL";
            Column { name: copy_text(sqlite3_column_name16(self.0.0, self.1)).unwrap_or_default(), is_bool }
        }
    }
}

/// # Safety
/// `text` must be null, or end with a NUL.
unsafe fn copy_text(text: *const u16) -> Option<Vec<u16>> {
    // SAFETY: the caller's promise.
    let units = (0..).map(|index| unsafe { text.add(index).read_unaligned() }).take_while(|&unit| unit != 0);
    (!text.is_null()).then(|| units.collect())
}

struct UnderWay {
    request: Arc<Request>,
    statement: Statement,
    has_row: bool,
}

pub(super) struct Connection {
    /// Null once it is closed.
    db: *mut sqlite3,
    under_way: Option<UnderWay>,
}

// SAFETY: SQLite lets a connection pass between threads.
unsafe impl Send for Connection {}

impl Connection {
    pub(super) fn open(path: &[u16]) -> Result<Self> {
        let mut connection = Self { db: ptr::null_mut(), under_way: None };
        // SAFETY: the path ends with a NUL.
        match unsafe { sqlite3_open16([path, &[0]].concat().as_ptr(), &mut connection.db) } {
            ffi::SQLITE_OK => Ok(connection),
            _ => Err(connection.last_error()),
        }
    }

    pub(super) fn close(&mut self) {
        self.end_request();
        // SAFETY: the handle is null or open, and has no statements left.
        unsafe { ffi::sqlite3_close(std::mem::take(&mut self.db)) };
    }

    fn handle(&self) -> Result<*mut sqlite3> {
        if self.db.is_null() { Err(Error("The database is closed".into())) } else { Ok(self.db) }
    }

    fn last_error(&self) -> Error {
        // SAFETY: there is a message for every handle, null included.
        Error(unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(self.db)) }.to_string_lossy().into_owned())
    }

    pub(super) fn last_row_id(&self) -> Result<i64> {
        // SAFETY: the handle is open.
        Ok(unsafe { ffi::sqlite3_last_insert_rowid(self.handle()?) })
    }

    /// Starts a request, which runs as its rows are asked for.
    pub(super) fn prepare(&mut self, sql: &[u16]) -> Result<Arc<Request>> {
        let (mut statement, mut tail, text) = (Statement(ptr::null_mut()), ptr::null(), [sql, &[0]].concat());
        // SAFETY: the handle is open, and the text ends with a NUL.
        if unsafe { sqlite3_prepare16_v2(self.handle()?, text.as_ptr(), -1, &mut statement.0, &mut tail) }
            != ffi::SQLITE_OK
        {
            return Err(self.last_error());
        }
        // SAFETY: the tail points into the text.
        if unsafe { tail.read() } != 0 {
            return Err(Error("Cannot execute several SQL requests at the same time".into()));
        }
        // SAFETY: the statement is alive.
        let count = unsafe { ffi::sqlite3_column_count(statement.0) };
        let columns: Vec<_> = (0..count).map(|index| Field(&statement, index).column()).collect();
        if (1..columns.len()).any(|index| columns[..index].iter().any(|earlier| earlier.name == columns[index].name)) {
            return Err(Error(format!("Same field is two times in the request: {}", String::from_utf16_lossy(sql))));
        }
        self.end_request();
        let request = Arc::new(Request { columns, changes: 0.into() });
        self.under_way = Some(UnderWay { request: request.clone(), statement, has_row: false });
        Ok(request)
    }

    fn end_request(&mut self) {
        if let Some(under_way) = self.under_way.take() {
            // SAFETY: a connection with a request under way is open.
            under_way.request.changes.store(unsafe { ffi::sqlite3_changes(self.db) }, Relaxed);
        }
    }

    fn if_under_way(&mut self, request: &Arc<Request>) -> Option<&mut UnderWay> {
        self.under_way.as_mut().filter(|under_way| Arc::ptr_eq(&under_way.request, request))
    }

    pub(super) fn abandon(&mut self, request: &Arc<Request>) {
        if self.if_under_way(request).is_some() {
            self.end_request();
        }
    }

    /// `None` when there are no more.
    pub(super) fn next_row(&mut self, request: &Arc<Request>) -> Result<Option<Vec<Cell>>> {
        let Some(under_way) = self.if_under_way(request) else { return Ok(None) };
        // SAFETY: the statement is alive.
        match unsafe { ffi::sqlite3_step(under_way.statement.0) } {
            ffi::SQLITE_ROW => {
                under_way.has_row = true;
                let cell = |(index, column)| Field(&under_way.statement, index).cell(column);
                Ok(Some((0..).zip(&request.columns).map(cell).collect()))
            }
            ffi::SQLITE_DONE => {
                self.end_request();
                Ok(None)
            }
            // HashLink says nothing of a broken constraint, and programs insert duplicates relying on that.
            // `SQLITE_MISUSE` is what SQL without a statement gives.
            ffi::SQLITE_CONSTRAINT | ffi::SQLITE_MISUSE => Ok(None),
            ffi::SQLITE_BUSY => Err(Error("Database is busy".into())),
            _ => Err(self.last_error()),
        }
    }

    /// Reads from the current row, which is the first if none has been asked for.
    pub(super) fn field<T>(
        &mut self,
        request: &Arc<Request>,
        column: i32,
        read: impl FnOnce(Field) -> T,
    ) -> Result<Option<T>> {
        if column as usize >= request.columns.len() {
            return Ok(None);
        }
        if self.if_under_way(request).is_some_and(|under_way| !under_way.has_row) {
            self.next_row(request)?;
        }
        Ok(self.if_under_way(request).map(|under_way| read(Field(&under_way.statement, column))))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}
