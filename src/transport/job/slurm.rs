//! The user writes `--slurm` as for srun. A batch job has to share that between sbatch and the srun in the job.

/// How an option takes its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    /// None, or only one that is joined to it.
    Joined,
    Required,
}

/// The options of srun that sbatch lacks or takes to mean something else, by their manuals.
const FOR_STEP: [(&str, Option<char>, Value); 32] = [
    ("accel-bind", None, Value::Required),
    ("bcast", None, Value::Joined),
    ("bcast-exclude", None, Value::Required),
    ("compress", None, Value::Joined),
    ("cpu-bind", None, Value::Required),
    ("cpu_bind", None, Value::Required),
    ("disable-status", Some('X'), Value::Joined),
    ("epilog", None, Value::Required),
    ("exact", None, Value::Joined),
    ("external-launcher", None, Value::Joined),
    ("het-group", None, Value::Required),
    ("immediate", Some('I'), Value::Joined),
    ("kill-on-bad-exit", Some('K'), Value::Joined),
    ("label", Some('l'), Value::Joined),
    ("mpi", None, Value::Required),
    ("msg-timeout", None, Value::Required),
    ("multi-prog", None, Value::Joined),
    ("no-allocate", Some('Z'), Value::Joined),
    ("overlap", None, Value::Joined),
    ("preserve-env", Some('E'), Value::Joined),
    ("prolog", None, Value::Required),
    ("pty", None, Value::Joined),
    ("quit-on-interrupt", None, Value::Joined),
    ("relative", Some('r'), Value::Required),
    ("resv-ports", None, Value::Joined),
    ("send-libs", None, Value::Joined),
    ("slurmd-debug", None, Value::Required),
    ("task-epilog", None, Value::Required),
    ("task-prolog", None, Value::Required),
    ("threads", Some('T'), Value::Required),
    ("unbuffered", Some('u'), Value::Joined),
    ("wait", Some('W'), Value::Required),
];
/// Some releases of srun do not inherit this from the job.
const FOR_BOTH: (&str, Option<char>, Value) = ("cpus-per-task", Some('c'), Value::Required);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Split {
    pub sbatch: Vec<String>,
    pub srun: Vec<String>,
    /// The first option that only srun takes.
    pub srun_only: Option<String>,
}

pub fn split(arguments: &[String]) -> Split {
    let (mut split, mut words) = (Split::default(), arguments.iter().cloned());
    while let Some(word) = words.next() {
        // Whether the option is this one, and if so whether its value is joined to it.
        let read = |(long, short, _): (&str, Option<char>, Value)| match word.strip_prefix("--") {
            Some(rest) => rest.strip_prefix(long).filter(|rest| rest.is_empty() || rest.starts_with('=')),
            None => word.strip_prefix('-')?.strip_prefix(short?),
        };
        let found = FOR_STEP.into_iter().chain([FOR_BOTH]).find_map(|option| Some((option, read(option)?.is_empty())));
        let Some((option, is_bare)) = found else {
            split.sbatch.push(word);
            continue;
        };
        let value = (is_bare && option.2 == Value::Required).then(|| words.next()).flatten();
        if option == FOR_BOTH {
            split.sbatch.extend([word.clone()].into_iter().chain(value.clone()));
        } else {
            split.srun_only.get_or_insert(word.clone());
        }
        split.srun.extend([word].into_iter().chain(value));
    }
    split
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_option_goes_with_its_value_to_the_tool_that_has_it() {
        let words = "-n 2 --mpi pmix --cpu-bind=cores -l -K1 -c 4 --wait-all-nodes=1 -W 5 -p gpu --threads-per-core=1";
        let Split { sbatch, srun, srun_only } = split(&shlex::split(words).unwrap());
        assert_eq!(sbatch.join(" "), "-n 2 -c 4 --wait-all-nodes=1 -p gpu --threads-per-core=1");
        assert_eq!(srun.join(" "), "--mpi pmix --cpu-bind=cores -l -K1 -c 4 -W 5");
        assert_eq!(srun_only.as_deref(), Some("--mpi"));
    }
}
