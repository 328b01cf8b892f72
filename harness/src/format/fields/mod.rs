//! Declares the fields of our file formats.
//!
//! A [`Field`] gives a key its type and its description. The loader reads a file through these
//! declarations, and the schemas for editors are built from the same ones, so neither can know a
//! field that the other lacks. Deriving `Deserialize` would not do for the maps declared here,
//! because their values may be templates, which are filled one field at a time in different scopes.

mod conflict;
mod other_modules;
pub(super) mod schema;

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;

pub(super) use conflict::Conflict;

use crate::support::error::InputError;
use crate::yaml::Node;

/// Declares the fields of one map, as constants of a type that also lists them all as `KEYS`.
///
/// Each field's comment is what editors show for it. Its schema is that of its type, unless `=>`
/// gives a function for it. Methods of [`Field`], such as `required`, may follow after commas.
/// The compiler warns of a field that is declared and never read.
macro_rules! fields {
    (
        $(#[doc = $about:literal])+
        $visibility:vis enum $group:ident {$(
            $(#[doc = $doc:literal])+
            const $name:ident: $type:ty = $key:literal $(=> $schema:expr)?
                $(, $option:ident $(($argument:expr))?)*;
        )+}
    ) => {
        $(#[doc = $about])+
        $visibility enum $group {}

        impl $group {
            $(
                $(#[doc = $doc])+
                pub const $name: $crate::format::fields::Field<$type> =
                    fields!(@field $type, $key, concat!($($doc),+) $(, $schema)?)
                        $(.$option($($argument)?))*;
            )+

            /// All of these fields, in the order in which messages list them.
            pub const KEYS: &[$crate::format::fields::Key] = &[$(
                fields!(@field $type, $key, concat!($($doc),+) $(, $schema)?)
                    $(.$option($($argument)?))*.key
            ),+];
        }
    };
    (@field $type:ty, $key:literal, $doc:expr) => {
        $crate::format::fields::Field::<$type>::new($key, $doc)
    };
    (@field $type:ty, $key:literal, $doc:expr, $schema:expr) => {
        $crate::format::fields::Field::<$type>::with_schema($key, $doc, $schema)
    };
}
pub(super) use fields;

/// A key of a map, whose value is read as a `T`.
pub(crate) struct Field<T> {
    pub key: Key,
    value: PhantomData<fn() -> T>,
}

/// A [`Field`] without its type, so that fields of different types fit in one list.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub name: &'static str,
    pub may_name_files: bool,
    description: &'static str,
    schema: fn() -> Schema,
    is_required: bool,
    is_literal: bool,
    is_nullable: bool,
    bounds: Option<(u64, u64)>,
}

impl<T> Field<T> {
    pub const fn new(name: &'static str, description: &'static str) -> Self
    where
        T: JsonSchema,
    {
        Self::with_schema(name, description, schema::of::<T>)
    }

    /// Declares a field that accepts less, or other forms, than its type alone would say.
    pub const fn with_schema(
        name: &'static str,
        description: &'static str,
        schema: fn() -> Schema,
    ) -> Self {
        let key = Key {
            name,
            may_name_files: false,
            description,
            schema,
            is_required: false,
            is_literal: false,
            is_nullable: false,
            bounds: None,
        };
        Self { key, value: PhantomData }
    }

    pub const fn required(mut self) -> Self {
        self.key.is_required = true;
        self
    }

    /// Says that no template can stand for the value. Fields inside it may still take templates.
    pub const fn literal(mut self) -> Self {
        self.key.is_literal = true;
        self
    }

    /// Says that null means the same as leaving the field out.
    pub const fn nullable(mut self) -> Self {
        self.key.is_nullable = true;
        self
    }

    /// Says that the value may be a path, or a list with paths, relative to the file it is in.
    pub const fn names_files(mut self) -> Self {
        self.key.may_name_files = true;
        self
    }

    /// Tells editors the range of a number. The code that reads the field words the error.
    pub const fn within(mut self, range: RangeInclusive<u64>) -> Self {
        self.key.bounds = Some((*range.start(), *range.end()));
        self
    }

    pub const fn name(self) -> &'static str {
        self.key.name
    }

    /// Returns the field's value in `map` as it stands there.
    pub fn get(self, map: &Node) -> Option<&Node> {
        map.get(self.key.name)
    }

    /// Reads the field from a map that takes no templates, or whose templates are filled.
    pub fn parse(self, map: &Node) -> Result<Option<T>, InputError>
    where
        T: DeserializeOwned,
    {
        map.field(self.key.name)
    }
}

impl<T> Field<Vec<T>> {
    /// Returns the items of the list in `map`, of which there are none if the field is left out.
    pub fn items(self, map: &Node) -> Result<&[Node], InputError> {
        self.get(map).map_or(Ok(&[]), Node::items)
    }
}

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}

impl<T> AsRef<str> for Field<T> {
    fn as_ref(&self) -> &str {
        self.key.name
    }
}

/// The fields that one map may have, and the combinations of them that are refused.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub groups: &'static [&'static [Key]],
    pub conflicts: &'static [Conflict],
}

impl Form {
    /// Returns the form of a map in which any of these fields go together.
    pub const fn of(groups: &'static [&'static [Key]]) -> Self {
        Self { groups, conflicts: &[] }
    }

    pub fn keys(self) -> impl Iterator<Item = &'static Key> {
        self.groups.iter().copied().flatten()
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.keys().map(|key| key.name)
    }

    /// Refuses a value that is no map, or that has a key which is not one of these fields.
    pub fn check_keys(self, map: &Node) -> Result<(), InputError> {
        map.only_keys(&Vec::from_iter(self.names()))
    }
}
