//! The game, without its window.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use hlift::{Engine, Error, Function, Instance, Module, PreparedReload, Result};

pub const WIDTH: usize = 640;
pub const HEIGHT: usize = 480;

pub struct Game {
    pub instance: Instance,
    update: Function<(f64, i32), ()>,
    draw: Function<(), ()>,
    pixels: Arc<Mutex<Vec<u32>>>,
}

/// The folder of `Game.hx`, and where to build it.
pub struct Logic {
    folder: PathBuf,
    module: PathBuf,
    saved: Option<SystemTime>,
}

impl Logic {
    pub fn new(folder: &Path, module: &Path) -> Logic {
        Logic { folder: folder.into(), module: module.into(), saved: None }
    }

    fn last_save(&self) -> Option<SystemTime> {
        self.folder.join("Game.hx").metadata().and_then(|file| file.modified()).ok()
    }

    fn build(&mut self) -> Result<Module> {
        self.saved = self.last_save();
        let mut haxe = Command::new(std::env::var_os("HAXE").unwrap_or("haxe".into()));
        let built = haxe.arg("-cp").arg(&self.folder).args(["--main", "Game", "--hl"]).arg(&self.module).output();
        let built = built.map_err(|error| Error::new(format!("cannot run Haxe: {error}")))?;
        if !built.status.success() {
            return Err(Error::new(String::from_utf8_lossy(&built.stderr)));
        }
        Module::from_file(&self.module)
    }

    /// A reload, if the source has been saved since it was built. This is the slow part, and the game can go on meanwhile.
    pub fn prepare(&mut self, game: &Game) -> Result<Option<PreparedReload>> {
        (self.last_save() != self.saved).then(|| game.instance.prepare_reload(&self.build()?)).transpose()
    }
}

impl Game {
    pub fn new(logic: &mut Logic) -> Result<Game> {
        let pixels = Arc::new(Mutex::new(vec![0; WIDTH * HEIGHT]));
        let canvas = pixels.clone();
        let fill = move |_: &_, (x, y, width, height, colour): (f64, f64, f64, f64, i32)| {
            let clip = |start: f64, size: f64, limit: usize| {
                (start as usize).min(limit)..((start + size.max(0.0)) as usize).min(limit)
            };
            let mut canvas = canvas.lock().unwrap();
            clip(y, height, HEIGHT).for_each(|row| canvas[row * WIDTH..][clip(x, width, WIDTH)].fill(colour as u32));
            Ok(())
        };
        let instance = Instance::builder(&Engine::default()).native("host", "fill", fill).build(&logic.build()?)?;
        Ok(Game { update: instance.function("Game.update")?, draw: instance.function("Game.draw")?, instance, pixels })
    }

    /// An edit that loops for ever costs one second, and can be mended.
    pub fn frame(&self, seconds: f64, steering: i32) -> Result<()> {
        self.instance.set_deadline(Some(Instant::now() + Duration::from_secs(1)))?;
        let outcome =
            self.update.call(&self.instance, (seconds, steering)).and_then(|()| self.draw.call(&self.instance, ()));
        self.instance.set_deadline(None).and(outcome)
    }

    pub fn pixels(&self) -> MutexGuard<'_, Vec<u32>> {
        self.pixels.lock().unwrap()
    }
}
