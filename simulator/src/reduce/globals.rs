//! Rebuilds a module without the globals that nothing names.

use regcert_ir::{Constant, Definition, GlobalKind, Linkage, Module, Symbol};

/// Drops the variables and declarations that no function needs, and turns functions without bodies into declarations.
pub(super) fn collect(mut module: Module) -> Module {
    let count = module.globals().len();
    // Whether each function has a body, and each label a block.
    let mut present = vec![false; count];
    let mut work: Vec<Symbol> = Vec::new();
    for function in &module.functions {
        present[function.symbol.index()] = true;
        function.labels.iter().for_each(|(label, _)| present[label.index()] = true);
        work.push(function.symbol);
        work.extend(function.operands.iter().filter_map(|&value| match function.constant(value) {
            Some(Constant::Symbol(symbol, _)) => Some(symbol),
            _ => None,
        }));
    }
    let mut needed = vec![false; count];
    while let Some(symbol) = work.pop() {
        match &module.global(symbol).kind {
            GlobalKind::Label { .. } if !present[symbol.index()] => {}
            _ if std::mem::replace(&mut needed[symbol.index()], true) => {}
            GlobalKind::Variable(data) => {
                work.extend(data.relocations.iter().flat_map(|it| [it.symbol].into_iter().chain(it.minus)))
            }
            GlobalKind::Alias { target, .. } => work.push(*target),
            _ => {}
        }
    }
    let mut numbers = (0..).map(Symbol::new);
    let renamed: Vec<_> = needed.iter().map(|&needed| needed.then(|| numbers.next()).flatten()).collect();
    let rename =
        |symbol: &mut Symbol| renamed.get(symbol.index()).copied().flatten().map(|new| *symbol = new).is_some();

    let mut result = Module::default();
    for (index, global) in module.globals().iter().enumerate().filter(|&(index, _)| needed[index]) {
        let mut global = global.clone();
        match &mut global.kind {
            GlobalKind::Function if !present[index] => {
                (global.kind, global.linkage, global.comdat) = (GlobalKind::ExternalFunction, Linkage::External, None);
            }
            GlobalKind::Variable(data) => {
                data.relocations.retain_mut(|it| rename(&mut it.symbol) && it.minus.as_mut().is_none_or(rename));
            }
            GlobalKind::Alias { target: symbol, .. } | GlobalKind::Label { function: symbol } => _ = rename(symbol),
            _ => {}
        }
        result.add_global(global);
    }
    for function in &mut module.functions {
        rename(&mut function.symbol);
        function.labels.retain_mut(|(label, _)| rename(label));
        for value in &mut function.values {
            if let Definition::Constant(Constant::Symbol(symbol, _)) = &mut value.definition
                && !rename(symbol)
            {
                value.definition = Definition::Constant(Constant::Bits(0));
            }
        }
    }
    for list in [&mut module.constructors, &mut module.destructors] {
        list.retain_mut(|entry| present[entry.function.index()] && rename(&mut entry.function));
    }
    (result.functions, result.constructors, result.destructors) =
        (module.functions, module.constructors, module.destructors);
    result
}
