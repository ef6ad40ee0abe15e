//! Loads one of our objects into this process.
//!
//! The image is three runs of pages: code, with a stub for each imported function; read-only data, with the global
//! offset table; and writable data. It is filled while none of it is executable, and the code is then made read-only,
//! so no page is ever writable and executable at once.

#![expect(unsafe_code, reason = "maps generated code")]

mod imports;

use std::collections::HashMap;

use memmap2::MmapMut;
use object::read::elf::{ElfFile64, ElfSection64};
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind, SymbolKind};
use object::{SymbolSection, elf};

const PAGE: usize = 4096;
/// `jmp [rip + disp32]`, padded.
const STUB: usize = 8;
/// `mov rax, fs:0` and the start of `add rax, [rip + disp32]`.
const THREAD_ADDRESS: [u8; 12] = [0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0x48, 0x03, 0x05];

/// A linker defines these from the layout of the whole program, which a loaded object does not have. Even a weak
/// reference to one is refused, since null would not be what the linked program sees.
#[rustfmt::skip]
const LINKER_SYMBOLS: &[&str] = &[
    "__executable_start", "__ehdr_start", "etext", "_etext", "__etext", "edata", "_edata", "end", "_end", "__bss_start",
    "_DYNAMIC", "__preinit_array_start", "__preinit_array_end", "__init_array_start", "__init_array_end",
    "__fini_array_start", "__fini_array_end", "__GNU_EH_FRAME_HDR", "data_start", "__data_start",
];

/// Why an object cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It is not an object that [`compile`](crate::compile) made.
    #[error("cannot load the object: {0}")]
    Malformed(String),
    /// It has something that only the system's loader sets up.
    #[error("{0} cannot be run in this process; compile the program, and link it with `cc` or `c++`")]
    Unsupported(String),
    /// It refers to a symbol that neither it nor this process defines.
    #[error("`{0}` is not defined, here or in the C library")]
    Undefined(String),
    /// It takes a symbol to lie within 2 GiB of its code, and that one does not.
    #[error("`{0}` is hidden, and so must be defined in the object itself")]
    OutOfReach(String),
    /// It has thread-local variables, and either imports them or can start threads. Link it with `cc` instead.
    #[error("the thread-local `{0}` cannot be set up for other threads; compile the program, and link it with `cc`")]
    ThreadLocal(String),
    /// The system refuses the memory.
    #[error("cannot map the code: {0}")]
    Memory(#[from] std::io::Error),
}

impl From<object::Error> for LoadError {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// An object that is ready to run. Its addresses are good until it is dropped.
///
/// Its thread-local variables belong to the thread that loaded it, so only that thread may run code that uses them.
///
/// ```
/// let source = "define i64 @next(i64 %x) { %y = add i64 %x, 1  ret i64 %y }";
/// let compiled = regcert::compile(source, &regcert::Options::default())?;
/// let executable = regcert::Executable::load(&compiled.object)?;
/// // SAFETY: this is the signature of `next`, and `executable` outlives the call.
/// let next: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(executable.address("next").unwrap()) };
/// assert_eq!(next(41), 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Executable {
    _memory: MmapMut,
    symbols: HashMap<String, usize>,
    constructors: Vec<usize>,
    destructors: Vec<usize>,
}

/// Where things lie, from the start of the image.
#[derive(Default)]
struct Plan {
    sections: HashMap<object::SectionIndex, usize>,
    commons: HashMap<object::SymbolIndex, usize>,
    /// The start and the end of the sections of each name, which lie together.
    bounds: HashMap<String, [usize; 2]>,
    stubs: usize,
    offset_table: usize,
    /// Where the code, the read-only data and the writable data end.
    ends: [usize; 3],
    align: usize,
}

impl Executable {
    /// Loads `object`, taking what it imports from this process, the math library and the compiler's runtime.
    pub fn load(object: &[u8]) -> Result<Self, LoadError> {
        Self::load_with(object, |_| None)
    }

    /// The same, but asks `import` first for the address of each symbol that the object lacks.
    pub fn load_with(object: &[u8], mut import: impl FnMut(&str) -> Option<*const u8>) -> Result<Self, LoadError> {
        let file = ElfFile64::<object::Endianness>::parse(object)?;
        if file.section_by_name(".gcc_except_table").is_some() {
            return Err(LoadError::Unsupported("code that handles exceptions".into()));
        }
        let plan = Plan::new(&file);
        let mut memory = MmapMut::map_anon(plan.ends[2] + plan.align)?;
        let skipped = memory.as_ptr().align_offset(plan.align);
        let image = &mut memory[skipped..];
        let base = image.as_ptr() as usize;

        let (mut addresses, mut symbols) = (vec![0; 1 + file.symbols().count()], HashMap::new());
        let starts_threads = file.symbols().any(|symbol| matches!(symbol.name(), Ok("pthread_create" | "thrd_create")));
        for symbol in file.symbols() {
            let (name, index) = (symbol.name()?, symbol.index());
            let is_thread_local = symbol.kind() == SymbolKind::Tls;
            if is_thread_local && (starts_threads || symbol.is_undefined()) {
                return Err(LoadError::ThreadLocal(name.to_owned()));
            }
            if symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC {
                return Err(LoadError::Unsupported(format!("the `ifunc` `{name}`")));
            }
            let address = match symbol.section() {
                SymbolSection::Section(section) => {
                    base + plan.sections.get(&section).unwrap_or(&0) + symbol.address() as usize
                }
                SymbolSection::Common => base + plan.commons[&index],
                _ if let Some(offset) = plan.linker_symbol(name) => base + offset,
                _ if symbol.is_weak() && LINKER_SYMBOLS.contains(&name) => {
                    return Err(LoadError::Undefined(name.into()));
                }
                _ => match import(name).or_else(|| imports::find(name)) {
                    Some(address) => address as usize,
                    None if symbol.is_weak() => 0,
                    None => return Err(LoadError::Undefined(name.to_owned())),
                },
            };
            addresses[index.0] = address;
            if !symbol.is_undefined() && !name.is_empty() {
                symbols.insert(name.to_owned(), address);
            }
            let (stub, entry) = (plan.stubs + STUB * index.0, plan.offset_table + 8 * index.0);
            let linked = if is_thread_local { address.wrapping_sub(imports::thread_pointer()) } else { address };
            put(image, entry, &linked.to_le_bytes())?;
            put(image, stub, &[0xff, 0x25])?;
            put(image, stub + 2, &((entry - stub - 6) as u32).to_le_bytes())?;
        }
        for section in file.sections() {
            if let Some(&start) = plan.sections.get(&section.index()) {
                put(image, start, section.data()?)?;
                plan.relocate(&file, &section, image, &addresses)?;
            }
        }
        let constructors = plan.function_list(&file, &[".preinit_array", ".init_array", ".ctors"], image);
        let mut destructors = plan.function_list(&file, &[".fini_array", ".dtors"], image);
        destructors.reverse();
        protect(&mut image[..plan.ends[0]], libc::PROT_READ | libc::PROT_EXEC)?;
        protect(&mut image[plan.ends[0]..plan.ends[1]], libc::PROT_READ)?;
        Ok(Self { _memory: memory, symbols, constructors, destructors })
    }

    /// The address of the function or variable `name`.
    pub fn address(&self, name: &str) -> Option<*const u8> {
        self.symbols.get(name).map(|&address| address as *const u8)
    }

    /// The functions to call before any other, in order. Loading calls none of them. A C library passes each of them
    /// `argc`, `argv` and `envp`.
    pub fn constructors(&self) -> impl Iterator<Item = *const u8> {
        self.constructors.iter().map(|&address| address as *const u8)
    }

    /// The functions to call last, in order.
    pub fn destructors(&self) -> impl Iterator<Item = *const u8> {
        self.destructors.iter().map(|&address| address as *const u8)
    }
}

impl Plan {
    fn new(file: &ElfFile64) -> Self {
        let mut plan = Self { align: PAGE, ..Self::default() };
        let (mut end, mut align) = (0usize, PAGE);
        let mut take = |size: u64, alignment: u64| {
            align = align.max(alignment as usize);
            let start = end.next_multiple_of(alignment.max(1) as usize);
            end = start + size as usize;
            start
        };
        let symbols = 1 + file.symbols().count() as u64;
        for run in 0..3 {
            let run_of = |section: &ElfSection64| match section.kind() {
                SectionKind::Text => Some(0),
                _ if section.elf_section_header().sh_flags.get(file.endian()).contains(elf::SHF_WRITE) => Some(2),
                SectionKind::ReadOnlyData | SectionKind::Note => Some(1),
                _ => None,
            };
            let mut sections: Vec<_> = file.sections().filter(|section| run_of(section) == Some(run)).collect();
            sections.sort_by_key(|section| section.name().ok());
            for section in sections {
                let start = take(section.size(), section.align());
                plan.sections.insert(section.index(), start);
                let bounds = plan.bounds.entry(section.name().unwrap_or_default().into()).or_insert([start; 2]);
                bounds[1] = start + section.size() as usize;
            }
            match run {
                0 => plan.stubs = take(STUB as u64 * symbols, 8),
                1 => plan.offset_table = take(8 * symbols, 8),
                _ => {
                    let commons = file.symbols().filter(|symbol| symbol.is_common());
                    plan.commons = commons
                        .map(|common| {
                            (common.index(), take(common.size(), common.elf_symbol().st_value.get(file.endian())))
                        })
                        .collect();
                }
            }
            plan.ends[run] = take(0, PAGE as u64);
        }
        Self { align, ..plan }
    }

    /// Where a linker, or the code that it adds to each program, would define `name`.
    fn linker_symbol(&self, name: &str) -> Option<usize> {
        if name == "__dso_handle" {
            // It needs only an address of its own. This is the entry of the null symbol.
            return Some(self.offset_table);
        }
        let (end, section) = ["__start_", "__stop_"]
            .iter()
            .enumerate()
            .find_map(|(end, prefix)| Some((end, name.strip_prefix(prefix)?)))?;
        let is_identifier = section.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        self.bounds.get(section).filter(|_| is_identifier).map(|bounds| bounds[end])
    }

    fn relocate(
        &self,
        file: &ElfFile64,
        section: &ElfSection64,
        image: &mut [u8],
        addresses: &[usize],
    ) -> Result<(), LoadError> {
        let base = image.as_ptr() as usize;
        let mut relocations = section.relocations();
        while let Some((offset, relocation)) = relocations.next() {
            let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return Err(LoadError::Malformed("a relocation has no symbol".to_owned()));
            };
            let (symbol, mut field) = (file.symbol_by_index(index)?, self.sections[&section.index()] + offset as usize);
            if r_type == elf::R_X86_64_TLSGD {
                // As a linker does for an executable. The call goes, and its relocation with it.
                put(image, field.wrapping_sub(4), &THREAD_ADDRESS)?;
                field += 8;
                relocations.next();
            }
            let target = match r_type {
                elf::R_X86_64_PLT32 if symbol.is_undefined() => base + self.stubs + STUB * index.0,
                elf::R_X86_64_GOTPCREL
                | elf::R_X86_64_GOTPCRELX
                | elf::R_X86_64_REX_GOTPCRELX
                | elf::R_X86_64_TLSGD
                | elf::R_X86_64_GOTTPOFF => base + self.offset_table + 8 * index.0,
                elf::R_X86_64_64 | elf::R_X86_64_PC64 | elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => addresses[index.0],
                _ => return Err(LoadError::Malformed(format!("it has a relocation of type {r_type:?}"))),
            };
            let absolute = (target as i64).wrapping_add(relocation.addend());
            let relative = absolute.wrapping_sub((base + field) as i64);
            match (r_type, i32::try_from(relative)) {
                (elf::R_X86_64_64, _) => put(image, field, &absolute.to_le_bytes())?,
                (elf::R_X86_64_PC64, _) => put(image, field, &relative.to_le_bytes())?,
                (_, Ok(near)) => put(image, field, &near.to_le_bytes())?,
                (_, Err(_)) => return Err(LoadError::OutOfReach(symbol.name()?.to_owned())),
            }
        }
        Ok(())
    }

    /// The addresses in the sections that have these names, by rising priority.
    fn function_list(&self, file: &ElfFile64, names: &[&str], image: &[u8]) -> Vec<usize> {
        let mut lists = Vec::new();
        let may_be_list = |section: &ElfSection64| section.size() != 0 && section.kind() != SectionKind::Text;
        for section in file.sections().filter(may_be_list) {
            let (Ok(name), Some(&start)) = (section.name(), self.sections.get(&section.index())) else { continue };
            let (base, priority) = match name.rsplit_once('.') {
                Some((base, digits)) if let Ok(priority) = digits.parse::<u32>() => (base, Some(priority)),
                _ => (name, None),
            };
            if !names.contains(&base) {
                continue;
            }
            let words = image[start..][..section.size() as usize].as_chunks().0.iter();
            let mut words: Vec<_> = words.map(|&word| usize::from_le_bytes(word)).collect();
            // A linker turns the older lists round, and their priorities too.
            let is_old = matches!(base, ".ctors" | ".dtors");
            if is_old {
                words.reverse();
            }
            let priority = priority.map(|number| if is_old { 65535u32.saturating_sub(number) } else { number });
            lists.push(((base != ".preinit_array", priority.unwrap_or(u32::MAX)), words));
        }
        lists.sort_by_key(|list| list.0);
        lists.into_iter().flat_map(|(_, words)| words).collect()
    }
}

fn put(image: &mut [u8], offset: usize, bytes: &[u8]) -> Result<(), LoadError> {
    let field = image.get_mut(offset..).and_then(|rest| rest.get_mut(..bytes.len()));
    field
        .ok_or_else(|| LoadError::Malformed("a relocation lies outside its section".to_owned()))?
        .copy_from_slice(bytes);
    Ok(())
}

fn protect(pages: &mut [u8], access: i32) -> std::io::Result<()> {
    // SAFETY: these are whole pages of our own mapping, and nothing writes to them again.
    let status = unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), access) };
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}
