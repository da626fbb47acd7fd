//! A project file or property sheet as a tree of elements, each of which knows where it is written.

use std::{ops::Range, path::Path, rc::Rc};

use anyhow::{Context, Result, ensure};

use crate::base::{paths, place::Place, text, text_file::TextFile};

const MAX_NESTED: usize = 64;

/// A stretch of a sheet's text.
#[derive(Clone)]
pub struct Span {
    sheet: Rc<TextFile>,
    range: Range<usize>,
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.sheet, &other.sheet) && self.range == other.range
    }
}

impl Span {
    pub fn file(&self) -> &Path {
        &self.sheet.path
    }

    pub fn bytes(&self) -> usize {
        self.range.len()
    }

    pub fn folder(&self) -> &Path {
        self.file().parent().unwrap_or(self.file())
    }

    /// As much of it as stands on its first line.
    pub fn place(&self) -> Place {
        self.sheet.place(self.range.clone())
    }

    /// The part of it that spells `word`, or all of it if none does.
    pub fn around(&self, word: &str) -> Self {
        let written = &self.sheet.text[self.range.clone()];
        let is_edge = |c: Option<char>| c.is_none_or(|c| c.is_whitespace() || "<>\";".contains(c));
        let is_whole = |at: &usize| {
            is_edge(written[..*at].chars().next_back()) && is_edge(written[at + word.len()..].chars().next())
        };
        let start = written.match_indices(word).map(|(at, _)| at).find(is_whole).map(|at| self.range.start + at);
        Self { sheet: self.sheet.clone(), range: start.map_or(self.range.clone(), |start| start..start + word.len()) }
    }
}

/// An XML element. An attribute is held as an element with no children.
pub struct Element {
    pub name: String,
    pub text: String,
    pub attributes: Vec<Rc<Element>>,
    pub children: Vec<Rc<Element>>,
    pub span: Span,
}

impl Element {
    /// The `<Project>` of a file.
    pub fn read(file: &Path) -> Result<Rc<Self>> {
        let sheet = Rc::new(TextFile::new(file, text::read_script(file)?));
        let parse = || {
            let project = Self::of(roxmltree::Document::parse(&sheet.text)?.root_element(), &sheet, 0)?;
            ensure!(project.is("Project"), "it holds <{}> in place of <Project>", project.name);
            Ok(project)
        };
        parse().with_context(|| format!("cannot read {}", paths::shown(file)))
    }

    fn of(node: roxmltree::Node, sheet: &Rc<TextFile>, depth: usize) -> Result<Rc<Self>> {
        ensure!(depth <= MAX_NESTED, "its elements are nested more than {MAX_NESTED} deep");
        let leaf = |name: &str, text: String, range| Self {
            name: name.into(),
            text,
            attributes: Vec::new(),
            children: Vec::new(),
            span: Span { sheet: sheet.clone(), range },
        };
        let text = node.children().filter(|child| child.is_text()).filter_map(|child| child.text()).collect();
        let children = node.children().filter(|child| child.is_element());
        Ok(Rc::new(Self {
            attributes: node.attributes().map(|it| leaf(it.name(), it.value().into(), it.range()).into()).collect(),
            children: children.map(|child| Self::of(child, sheet, depth + 1)).collect::<Result<_>>()?,
            ..leaf(node.tag_name().name(), text, node.range())
        }))
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn attribute(&self, name: &str) -> Option<&Element> {
        self.attributes.iter().find(|attribute| attribute.is(name)).map(Rc::as_ref)
    }

    /// The first element within it, at any depth, that passes the test.
    pub fn find(&self, test: &impl Fn(&Element) -> bool) -> Option<&Element> {
        self.children.iter().find_map(|child| if test(child) { Some(&**child) } else { child.find(test) })
    }
}
