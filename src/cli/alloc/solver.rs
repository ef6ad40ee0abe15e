//! The choice of an allocator, `optimal` included.

use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regcert_alloc::{Allocator, Context, Error, Options};
use regcert_model::{Problem, Site, Solution};

const OPTIMAL: &str = "optimal";

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Allocator(Allocator),
    Optimal,
}

#[derive(clap::Args)]
pub struct Solver {
    /// The register allocator [default: greedy]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = methods())]
    allocator: Option<Method>,
    /// How long `optimal` may search, for each function
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

fn methods() -> impl TypedValueParser<Value = Method> {
    let names = Allocator::ALL.iter().map(|allocator| allocator.name()).chain([OPTIMAL]);
    PossibleValuesParser::new(names).map(|name| name.parse().map_or(Method::Optimal, Method::Allocator))
}

/// Why a function got no solution.
pub struct Unsolved {
    pub site: Site,
    pub message: String,
}

impl Solver {
    /// Whether the user named an allocator.
    pub fn is_chosen(&self) -> bool {
        self.allocator.is_some()
    }

    fn method(&self) -> Method {
        self.allocator.unwrap_or(Method::Allocator(Allocator::default()))
    }

    pub fn name(&self) -> &'static str {
        match self.method() {
            Method::Allocator(allocator) => allocator.name(),
            Method::Optimal => OPTIMAL,
        }
    }

    pub fn ensure_built_in(&self) -> Result<()> {
        #[cfg(not(feature = "proofs"))]
        if self.method() == Method::Optimal {
            return Err(crate::cli::not_built_in("the `optimal` allocator", "proofs"));
        }
        Ok(())
    }

    /// Solves `problem`. If `traced`, the context keeps the allocator's decisions.
    pub fn solve(&self, context: &mut Context, problem: &Problem, traced: bool) -> Result<Solution, Unsolved> {
        let unsolved = |site, cause| Unsolved { site, message: format!("cannot allocate `{}`: {cause}", problem.name) };
        let Method::Allocator(allocator) = self.method() else {
            return self.optimum(problem).map_err(|cause| unsolved(Site::Function, cause));
        };
        let options = Options::new(allocator);
        context.allocate(problem, if traced { options.traced() } else { options }).map_err(|error| {
            let site = if let Error::Unsplittable(edge) = error { Some(Site::Edge(edge)) } else { None };
            unsolved(site.or(error.inst().map(Site::Inst)).unwrap_or(Site::Function), error.to_string())
        })
    }

    #[cfg(feature = "proofs")]
    fn optimum(&self, problem: &Problem) -> Result<Solution, String> {
        regcert_proofs::optimal::allocate(problem, self.timeout).map(|it| it.solution).map_err(|it| it.to_string())
    }

    #[cfg(not(feature = "proofs"))]
    fn optimum(&self, _: &Problem) -> Result<Solution, String> {
        Err("`optimal` is not built in".to_owned())
    }
}
