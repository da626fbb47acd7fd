//! What is asked of the host, and put on it.

use std::{
    collections::BTreeMap,
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};

use super::{
    connection::{Connection, Ssh},
    scripts,
    upload::{self, Need, UploadSet},
};
use crate::{
    base::{
        paths, text,
        workspace::{self, Workspace},
    },
    debugger::{Notice, Notify},
    machine::gpu::{self, Gpu, NoGpu},
};

pub(super) struct Host {
    pub connection: Connection,
    /// Its folder for our scripts and pipes, which goes with the connection.
    scratch: String,
    /// Its `CUBREAK_DIR`.
    home: PathBuf,
}

impl Host {
    pub fn log_in(ssh: &Ssh) -> Result<Self> {
        let mut connection = Connection::open(ssh)?;
        let (system, ours) = (connection.ask("uname -sm")?, format!("Linux {}", env::consts::ARCH));
        ensure!(system == ours, "{} is {system}, and the program is built here, for {ours}", ssh.host);
        let scratch = connection.ask(scripts::MAKE_SCRATCH)?;
        let home = connection.ask(r#"printf %s "${CUBREAK_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cubreak}""#)?.into();
        Ok(Self { connection, scratch, home })
    }

    pub fn name(&self) -> &str {
        &self.connection.ssh.host
    }

    pub fn gpu(&mut self) -> Result<Result<Gpu, NoGpu>> {
        if !self.holds("command -v nvidia-smi")? {
            return Ok(Err(NoGpu::NoDriver));
        }
        let answer = self.connection.ask(&format!("nvidia-smi {} || :", text::command_line(gpu::QUERY)))?;
        let visible = self.connection.ask(r#"printf %s "${CUDA_VISIBLE_DEVICES-0}""#)?;
        let bus_order = self.holds(r#"[ "${CUDA_DEVICE_ORDER-}" = PCI_BUS_ID ]"#)?;
        Ok(gpu::listed(&answer).and_then(|gpus| gpu::choose(&gpus, Some(&visible), bus_order)))
    }

    /// Whether a command succeeds there.
    pub fn holds(&mut self, command: &str) -> Result<bool> {
        Ok(self.connection.ask(&format!("if ( {command} ) > /dev/null 2>&1; then echo yes; fi"))? == "yes")
    }

    /// Whether its `CUBREAK_DIR` is ours, as with a shared home folder.
    pub fn shares_our_folder(&mut self) -> Result<bool> {
        let (sign, home) = (workspace::Scratch::new()?, text::quoted_path(&self.home));
        let by_its_name = self.home.join(sign.path().file_name().unwrap_or_default());
        self.holds(&format!(
            "[ -d {home} ] && [ -d {} ] && [ -d {} ]",
            text::quoted_path(&by_its_name),
            text::quoted_path(sign.path())
        ))
    }

    /// Writes one of our scripts, and gives its path.
    pub fn put(&mut self, name: &str, script: &str) -> Result<String> {
        let path = format!("{}/{name}", self.scratch);
        self.connection.ask(&format!("printf %s {} > {path}", text::quoted(script)))?;
        Ok(path)
    }

    /// Makes the folder for what is sent from this machine. It is a workspace, so `cubreak clean` there knows it.
    pub fn tree(&mut self) -> Result<PathBuf> {
        let owner = Path::new("/sent-from").join(rustix::system::uname().nodename().to_string_lossy().as_ref());
        let folder = self.home.join(Workspace::path_for(&owner)?.file_name().unwrap_or_default());
        ensure!(
            folder.is_absolute() && !folder.as_os_str().as_bytes().contains(&b':'),
            "the loader cannot be led to {}: set CUBREAK_DIR on {} to a full path with no colon",
            folder.display(),
            self.name()
        );
        let [tree, marker, owner] =
            [folder.join("tree"), folder.join(workspace::MARKER), owner].map(|path| text::quoted_path(&path));
        self.connection.ask(&format!("(umask 077 && mkdir -p {tree} && printf %s {owner} > {marker})"))?;
        Ok(folder.join("tree"))
    }

    /// Sends what the host lacks, and says where each file now is. A library that it finds by itself is left out.
    pub fn deliver(&mut self, uploads: &UploadSet, tree: &Path, notify: Notify) -> Result<BTreeMap<PathBuf, PathBuf>> {
        let known = self.connection.ask("PATH=$PATH:/sbin:/usr/sbin ldconfig -p || :")?;
        let is_known = |file: &Path| known.contains(&format!("\t{} (", paths::name(file)));
        let items: Vec<_> =
            uploads.items.iter().filter(|(file, item)| item.need > Need::IfUnknown || !is_known(file)).collect();
        let places: Vec<_> = items.iter().map(|(file, _)| uploads.place(tree, file)).collect();
        let in_place =
            self.checksums(items.iter().map(|(file, item)| (item.need < Need::Always).then_some(file.as_path())))?;
        let in_tree = self.checksums(places.iter().map(|place| Some(place.as_path())))?;

        let (mut delivered, mut lacking) = (BTreeMap::new(), Vec::new());
        for (((file, _), place), (in_place, in_tree)) in items.into_iter().zip(places).zip(in_place.iter().zip(in_tree))
        {
            let ours = upload::checksum(file)?;
            if *in_place != ours && in_tree != ours {
                lacking.push(file.as_path());
            }
            delivered.insert(file.clone(), if *in_place == ours { file.clone() } else { place });
        }
        if !lacking.is_empty() {
            self.send(uploads, &lacking, tree, notify)?;
        }
        Ok(delivered)
    }

    /// One for each file, in one exchange.
    fn checksums<'f>(&mut self, files: impl Iterator<Item = Option<&'f Path>>) -> Result<Vec<String>> {
        let files: Vec<_> = files.map(|file| text::quoted_path(file.unwrap_or(Path::new("")))).collect();
        let script = format!(
            r#"for file in {}; do {{ [ -f "$file" ] && sha256sum < "$file"; }} 2> /dev/null || echo none; done"#,
            files.join(" ")
        );
        let answer = self.connection.ask(&script)?;
        let sums: Vec<_> = answer.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect();
        ensure!(sums.len() == files.len(), "{} gave no checksums: {answer}", self.name());
        Ok(sums)
    }

    fn send(&mut self, uploads: &UploadSet, files: &[&Path], tree: &Path, notify: Notify) -> Result<()> {
        let bytes: u64 = files.iter().filter_map(|file| file.metadata().ok()).map(|data| data.len()).sum();
        notify(Notice::Sending { files: files.len(), bytes, to: &format!("{}:{}", self.name(), tree.display()) });
        let script = self.put("unpack", &format!("cd {} && exec tar -xmof -\n", text::quoted_path(tree)))?;
        let mut tar = self.connection.session(&script).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        let packed = uploads.pack(files, tar.stdin.take().context("ssh has no input")?);
        let status = tar.wait()?;
        packed?;
        ensure!(status.success(), "{} could not unpack the files ({status})", self.name());
        Ok(())
    }
}
