//! Declares a table once: its row type, its Parquet columns and its comments in the database.

use bytes::Bytes;
use parquet::basic::Type as Physical;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::ParquetError;

use super::parquet::Group;

pub struct Table {
    pub name: &'static str,
    pub comment: &'static str,
    pub columns: &'static [Column],
}

pub struct Column {
    pub name: &'static str,
    pub comment: &'static str,
    pub sql_type: &'static str,
    pub physical: Physical,
    pub nullable: bool,
    /// What `--anonymize` makes of it, as a value of Python's `Privacy`. None if it is not declared.
    pub privacy: Option<&'static str>,
}

pub trait Row: Sized {
    const TABLE: Table;

    fn write(rows: &[Self], group: &mut Group) -> Result<(), ParquetError>;
}

/// A type that a column can have.
pub trait Cell {
    type Stored: DataType;
    const SQL_TYPE: &'static str;
    const PHYSICAL: Physical;
    const NULLABLE: bool = false;
    /// Numbers and the engine's own words reveal nothing. Other text has to be declared.
    const PRIVACY: Option<&'static str>;

    fn stored(&self) -> Option<<Self::Stored as DataType>::T>;
}

impl<C: Cell> Cell for Option<C> {
    type Stored = C::Stored;
    const SQL_TYPE: &'static str = C::SQL_TYPE;
    const PHYSICAL: Physical = C::PHYSICAL;
    const NULLABLE: bool = true;
    const PRIVACY: Option<&'static str> = C::PRIVACY;

    fn stored(&self) -> Option<<C::Stored as DataType>::T> {
        self.as_ref()?.stored()
    }
}

macro_rules! cell {
    ($type:ty, $sql:literal, $physical:ident, $stored:ty, $privacy:expr, $convert:expr) => {
        impl Cell for $type {
            type Stored = $stored;
            const SQL_TYPE: &'static str = $sql;
            const PHYSICAL: Physical = Physical::$physical;
            const PRIVACY: Option<&'static str> = $privacy;

            fn stored(&self) -> Option<<$stored as DataType>::T> {
                Some($convert(self).into())
            }
        }
    };
}

const PUBLIC: Option<&str> = Some("public");

cell!(i64, "BIGINT", INT64, Int64Type, PUBLIC, i64::clone);
cell!(f64, "DOUBLE", DOUBLE, DoubleType, PUBLIC, f64::clone);
cell!(bool, "BOOLEAN", BOOLEAN, BoolType, PUBLIC, bool::clone);
cell!(String, "VARCHAR", BYTE_ARRAY, ByteArrayType, None, String::as_str);
cell!(&'static str, "VARCHAR", BYTE_ARRAY, ByteArrayType, PUBLIC, |text: &&'static str| {
    Bytes::from_static(text.as_bytes())
});

/// A `String` column says what it holds, as in `src_ip: String as address`.
macro_rules! table {
    (
        $(#[doc = $comment:literal])+
        $row:ident in $name:literal {
            $($(#[doc = $about:literal])+ $column:ident: $type:ty $(as $privacy:ident)?,)+
        }
    ) => {
        $(#[doc = $comment])+
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $row {
            $($(#[doc = $about])+ pub $column: $type,)+
        }

        impl $crate::tables::schema::Row for $row {
            const TABLE: $crate::tables::schema::Table = {
                use $crate::tables::schema::{Cell, Column, Table};
                Table {
                    name: $name,
                    comment: concat!($($comment),+).trim_ascii(),
                    columns: &[$(Column {
                        name: stringify!($column),
                        comment: concat!($($about),+).trim_ascii(),
                        sql_type: <$type>::SQL_TYPE,
                        physical: <$type>::PHYSICAL,
                        nullable: <$type>::NULLABLE,
                        privacy: [$(Some(stringify!($privacy)),)? <$type>::PRIVACY][0],
                    }),+],
                }
            };

            fn write(
                rows: &[Self],
                group: &mut $crate::tables::parquet::Group,
            ) -> Result<(), ::parquet::errors::ParquetError> {
                // The rows outgrow the cache, so they are gone through only once.
                $(let mut $column = $crate::tables::parquet::Cells::with_capacity(rows.len());)+
                for row in rows {
                    $($column.push(&row.$column);)+
                }
                $($column.write(group)?;)+
                Ok(())
            }
        }
    };
}

pub(super) use table;
