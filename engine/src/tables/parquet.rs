//! Writes rows to a Parquet file, which appears under its name only when it is complete, and
//! reads its columns back.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{DataType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::Type;

use super::schema::{Cell, Row};
use crate::temp_file::TempFile;

/// Rows in a row group. More would take memory and leave the cache.
pub const GROUP_ROWS: usize = 1 << 14;

pub type Group<'a> = SerializedRowGroupWriter<'a, File>;

/// The table in a file that a `Writer` made. Other programs do not name the schema's root after it.
pub fn table_in(path: &Path) -> Option<String> {
    let reader = SerializedFileReader::new(File::open(path).ok()?).ok()?;
    let about = reader.metadata().file_metadata();
    about.created_by()?.starts_with("parquet-rs").then(|| about.schema().name().to_owned())
}

/// The rows of a Parquet file, if it is one.
pub fn rows_in(path: &Path) -> Option<i64> {
    let reader = SerializedFileReader::new(File::open(path).ok()?).ok()?;
    Some(reader.metadata().file_metadata().num_rows())
}

pub struct Writer<R> {
    file: SerializedFileWriter<File>,
    temp_file: TempFile,
    rows: PhantomData<R>,
}

impl<R: Row> Writer<R> {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let name = R::TABLE.name;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_dictionary_enabled(false);
        let mut fields = Vec::new();
        for column in R::TABLE.columns {
            let is_text = column.physical == Physical::BYTE_ARRAY;
            let repetition =
                if column.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
            let field = Type::primitive_type_builder(column.name, column.physical)
                .with_logical_type(is_text.then_some(LogicalType::String))
                .with_repetition(repetition);
            fields.push(Arc::new(field.build()?));
            properties = properties.set_column_dictionary_enabled(column.name.into(), is_text);
        }
        let schema = Arc::new(Type::group_type_builder(name).with_fields(fields).build()?);
        let (temp_file, file) = TempFile::create(folder, &format!("{name}.parquet"))?;
        let file = SerializedFileWriter::new(file, schema, Arc::new(properties.build()))?;
        Ok(Self { file, temp_file, rows: PhantomData })
    }

    /// Write `rows` as one row group and clear them, if there are at least `enough`.
    pub fn drain(&mut self, rows: &mut Vec<R>, enough: usize) -> io::Result<()> {
        if rows.len() >= enough.max(1) {
            let mut group = self.file.next_row_group()?;
            R::write(rows, &mut group)?;
            group.close()?;
            rows.clear();
        }
        Ok(())
    }

    pub fn finish(mut self, rows: &mut Vec<R>) -> io::Result<()> {
        self.drain(rows, 1)?;
        self.file.close()?;
        self.temp_file.publish()
    }
}

/// One column of a row group, on its way to the file.
pub struct Cells<C: Cell> {
    values: Vec<<C::Stored as DataType>::T>,
    /// For a column that may be NULL, whether each row has a value.
    levels: Vec<i16>,
}

impl<C: Cell> Cells<C> {
    pub fn with_capacity(rows: usize) -> Self {
        let levels = Vec::with_capacity(if C::NULLABLE { rows } else { 0 });
        Self { values: Vec::with_capacity(rows), levels }
    }

    #[inline(always)]
    pub fn push(&mut self, cell: &C) {
        let value = cell.stored();
        if C::NULLABLE {
            self.levels.push(i16::from(value.is_some()));
        }
        if let Some(value) = value {
            self.values.push(value);
        }
    }

    pub fn write(self, group: &mut Group) -> Result<(), ParquetError> {
        let mut column = group.next_column()?.ok_or(ParquetError::General("no column".into()))?;
        let levels = C::NULLABLE.then_some(&self.levels[..]);
        column.typed::<C::Stored>().write_batch(&self.values, levels, None)?;
        column.close()
    }
}

/// Reads the columns of one row group of a file that a [`Writer`] made.
pub struct Columns<'a>(Box<dyn RowGroupReader + 'a>);

/// Visit each row group of a table in a folder.
pub fn read<R: Row>(
    folder: &Path,
    mut visit: impl FnMut(&Columns) -> io::Result<()>,
) -> io::Result<()> {
    let reader =
        SerializedFileReader::new(File::open(folder.join(format!("{}.parquet", R::TABLE.name)))?)?;
    (0..reader.num_row_groups()).try_for_each(|at| visit(&Columns(reader.get_row_group(at)?)))
}

impl Columns<'_> {
    pub fn get<T: DataType>(&self, name: &str) -> io::Result<Vec<Option<T::T>>> {
        let about = self.0.metadata();
        let at = about.columns().iter().position(|column| column.column_descr().name() == name);
        let reader = self
            .0
            .get_column_reader(at.ok_or_else(|| io::Error::other(format!("no column {name}")))?)?;
        let (mut values, mut levels) = (Vec::new(), Vec::new());
        let mut reader = get_typed_column_reader::<T>(reader);
        reader.read_records(about.num_rows() as usize, Some(&mut levels), None, &mut values)?;
        if levels.is_empty() {
            return Ok(values.into_iter().map(Some).collect());
        }
        let mut values = values.into_iter();
        Ok(levels.iter().map(|&level| (level > 0).then(|| values.next()).flatten()).collect())
    }

    pub fn integers<const N: usize>(&self, names: [&str; N]) -> io::Result<[Vec<Option<i64>>; N]> {
        let mut columns = [const { Vec::new() }; N];
        for (column, name) in columns.iter_mut().zip(names) {
            *column = self.get::<Int64Type>(name)?;
        }
        Ok(columns)
    }
}
