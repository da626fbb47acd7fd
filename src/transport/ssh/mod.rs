//! A program that runs on another host under cuda-gdbserver, while the debugger and the sources stay here.

mod connection;
mod host;
mod scripts;
mod upload;

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use connection::Ssh;
use host::Host;
use scripts::Start;
use upload::{LIBRARY_PATH, Need, UploadSet};

use crate::{
    artifact::loader::Environment,
    backend::{self, gpu::DRIVER_CACHE},
    base::{invocation::Variables, paths, text},
    debugger::{Entry, LaunchSpec, Notify, Observed},
    machine::gpu::{Gpu, NoGpu},
};

const SERVER: &str = "cuda-gdbserver";

pub struct Remote {
    ssh: Ssh,
    /// Files and folders that the user asks to have sent.
    named: Vec<PathBuf>,
    /// The folder that cubreak was started in.
    folder: PathBuf,
    host: Option<Host>,
}

impl Remote {
    /// Does not log in yet.
    pub fn new(host: &str, named: Vec<PathBuf>, folder: &Path, variables: &Variables) -> Result<Self> {
        for path in &named {
            path.metadata().with_context(|| format!("cannot send {}", path.display()))?;
        }
        Ok(Self { ssh: Ssh::to(host, variables.get("CUBREAK_SSH"))?, named, folder: folder.into(), host: None })
    }

    fn host(&mut self) -> Result<&mut Host> {
        let host = self.host.take().map_or_else(|| Host::log_in(&self.ssh), Ok)?;
        Ok(self.host.insert(host))
    }

    pub(super) fn gpu(&mut self) -> Result<Result<Gpu, NoGpu>> {
        self.host()?.gpu()
    }

    pub(super) fn run(
        &mut self,
        spec: &LaunchSpec,
        replaced: &[(PathBuf, PathBuf)],
        notify: Notify,
    ) -> Result<Observed> {
        let spec = &self.for_host(spec);
        let (uploads, has_named) = (self.uploads(spec, replaced)?, !self.named.is_empty());
        let host = self.host()?;
        let (start, our_server) = install(host, &uploads, spec, has_named, notify)?;
        let server = server(host, our_server)?;
        let start_path = host.put("start", &start.script())?;
        let link = Path::new(&start_path).with_file_name("program");
        host.connection.ask(&format!("ln -sf {} {}", text::quoted_path(&start.program), text::quoted_path(&link)))?;
        let (serve, pipes) = (host.put("serve", &scripts::serve(&server))?, host.put("pipes", &scripts::pipes())?);

        let mut command = host.connection.session(&pipes);
        if spec.mode.is_interactive() || io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        if !spec.mode.is_interactive() {
            command.stdout(io::stderr());
        }
        let mut pipes = command.spawn().context("cannot run ssh")?;
        let log = host.connection.local_file("server.log");
        let observed =
            backend::of(spec.processor).run(&through_server(spec, host.connection.script(&serve), &log), notify);
        connection::finish(&mut pipes);
        observed
            .map_err(|error| anyhow!("{}", format!("{error:#}\n{}", text::read(&log).unwrap_or_default()).trim_end()))
    }

    pub(super) fn dry_run(
        &self,
        spec: &LaunchSpec,
        replaced: &[(PathBuf, PathBuf)],
    ) -> Result<(Vec<String>, LaunchSpec)> {
        let spec = &self.for_host(spec);
        let (uploads, socket, tree) = (self.uploads(spec, replaced)?, Path::new("SOCKET"), Path::new("TREE"));
        let sent = uploads.items.iter().filter(|(_, item)| item.need > Need::IfUnknown);
        let delivered: BTreeMap<_, _> = sent.map(|(file, _)| (file.clone(), uploads.place(tree, file))).collect();
        let mut lines = vec![text::command_line(self.ssh.login(socket))];
        lines.push(format!("# Sent to a folder TREE on {}, unless it has them:", self.ssh.host));
        lines.extend(delivered.keys().map(|file| format!("#   {}", text::quoted_path(file))));
        let start = moved(spec, &uploads, tree, &delivered);
        let server = our_server(spec).map_or(SERVER.into(), |ours| uploads.place(tree, &ours));
        for (name, script) in [("serve", scripts::serve(&server)), ("start", start.script())] {
            lines.push(format!("# The script `{name}` there:"));
            lines.extend(script.lines().map(|line| format!("#   {line}")));
        }
        Ok((lines, through_server(spec, self.ssh.script(socket, "serve"), Path::new("LOG"))))
    }

    /// With whole paths, and without this machine's folder for the driver's cache.
    fn for_host(&self, spec: &LaunchSpec) -> LaunchSpec {
        let mut spec = spec.clone();
        spec.environment.0.remove(DRIVER_CACHE);
        spec.program = paths::resolve(&self.folder, &spec.program);
        spec.folder.get_or_insert(self.folder.clone());
        spec
    }

    fn uploads(&self, spec: &LaunchSpec, replaced: &[(PathBuf, PathBuf)]) -> Result<UploadSet> {
        let mut uploads = UploadSet::of(spec, replaced, &self.named)?;
        if let Some(server) = our_server(spec) {
            uploads.add_file(&server);
        }
        uploads.drop_originals();
        Ok(uploads)
    }
}

/// The server that came with the debugger, and so is sure to be of its version.
fn our_server(spec: &LaunchSpec) -> Option<PathBuf> {
    let debuggers = [paths::real(&spec.debugger.path), spec.debugger.path.clone()];
    debuggers
        .iter()
        .map(|debugger| debugger.with_file_name(SERVER))
        .find(|server| server.is_absolute() && server.is_file())
}

/// Brings the files to the host. Says how the program starts there, and where our server is.
fn install(
    host: &mut Host,
    uploads: &UploadSet,
    spec: &LaunchSpec,
    has_named: bool,
    notify: Notify,
) -> Result<(Start, Option<PathBuf>)> {
    let unmoved = unmoved(spec);
    let has_folder = host.holds(&format!("cd {}", text::quoted_path(&unmoved.folder)))?;
    if has_folder
        && host.shares_our_folder()?
        && host.holds(&format!("[ -x {} ]", text::quoted_path(&unmoved.program)))?
    {
        check_libraries(host, &unmoved, &[])?;
        return Ok((unmoved, our_server(spec)));
    }
    let tree = host.tree()?;
    let delivered = host.deliver(uploads, &tree, notify)?;
    let mut start = moved(spec, uploads, &tree, &delivered);
    if has_folder && !has_named {
        start.folder = unmoved.folder;
    }
    host.connection.ask(&format!("mkdir -p {}", text::quoted_path(&start.folder)))?;
    let copies = uploads.items.iter().filter(|(_, item)| item.is_library && item.need == Need::Always);
    let copies: Vec<_> = copies.map(|(file, _)| (paths::name(file), tree.as_path())).collect();
    check_libraries(host, &start, &copies)?;
    Ok((start, our_server(spec).and_then(|ours| delivered.get(&ours).cloned())))
}

fn unmoved(spec: &LaunchSpec) -> Start {
    Start {
        program: spec.program.clone(),
        arguments: spec.arguments.clone(),
        folder: spec.folder.clone().unwrap_or_default(),
        environment: spec.environment.clone(),
    }
}

/// The start with each path as it is on the host.
fn moved(spec: &LaunchSpec, uploads: &UploadSet, tree: &Path, delivered: &BTreeMap<PathBuf, PathBuf>) -> Start {
    let start = unmoved(spec);
    let there = |entry: &str| match Path::new(entry) {
        ours if upload::is_ours(ours) => uploads.place(tree, ours).to_string_lossy().into_owned(),
        _ => entry.to_owned(),
    };
    let mut environment = Environment::default();
    for (name, list) in &start.environment.0 {
        // This machine's own library folders mean nothing there.
        let entries = list.split(':').filter(|entry| name != LIBRARY_PATH || upload::is_ours(Path::new(entry)));
        environment.0.insert(name.clone(), entries.map(there).collect::<Vec<_>>().join(":"));
    }
    let mut folders: Vec<_> =
        environment.0.remove(LIBRARY_PATH).iter().flat_map(|list| list.split(':')).map(String::from).collect();
    let mut libraries: Vec<_> = delivered.iter().filter(|(file, _)| uploads.items[*file].is_library).collect();
    // What was sent comes first: a folder of the host's may hold an older copy of it.
    libraries.sort_by_key(|(file, place)| file == place);
    for folder in libraries.iter().filter_map(|(_, place)| Some(place.parent()?.to_string_lossy().into_owned())) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders.retain(|folder| !folder.is_empty());
    if !folders.is_empty() {
        environment.0.insert(LIBRARY_PATH.into(), folders.join(":"));
    }
    let program = delivered.get(&start.program).cloned().unwrap_or(start.program);
    Start { program, folder: uploads.place(tree, &start.folder), environment, ..start }
}

/// Fails if the program would not load there, or would pass over one of `copies`, each a name and the folder that it is in.
fn check_libraries(host: &mut Host, start: &Start, copies: &[(String, &Path)]) -> Result<()> {
    let trace = host.connection.ask(&start.trace())?;
    for line in trace.lines().map(str::trim) {
        let is_unloadable = line.ends_with("=> not found") || line.contains("' not found (required by");
        ensure!(!is_unloadable, "the program would not start on {}: {line}", host.name());
        let Some((name, found)) = line.split_once(" => ") else { continue };
        if copies.iter().any(|(copy, tree)| copy == name && !Path::new(found).starts_with(tree)) {
            let found = found.rsplit_once(" (").map_or(found, |(file, _)| file);
            bail!("on {}, an RPATH would load {found} in place of the debug copy: move that file away", host.name());
        }
    }
    Ok(())
}

/// The first server that starts on the host.
fn server(host: &mut Host, ours: Option<PathBuf>) -> Result<PathBuf> {
    let usual = [PathBuf::from(SERVER), Path::new("/usr/local/cuda/bin").join(SERVER)];
    for server in ours.into_iter().chain(usual) {
        if host.holds(&format!("{} --version", text::quoted_path(&server)))? {
            return Ok(server);
        }
    }
    bail!(
        "there is no {SERVER} that starts on {}: not beside cuda-gdb here, nor on its PATH or in /usr/local/cuda",
        host.name()
    )
}

/// The launch as the debugger here gets it, given the command that reaches the server.
fn through_server(spec: &LaunchSpec, command: Vec<String>, log: &Path) -> LaunchSpec {
    let (arguments, environment, folder) = Default::default();
    LaunchSpec { entry: Entry::Server { command, log: log.into() }, arguments, environment, folder, ..spec.clone() }
}
