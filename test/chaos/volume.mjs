import { mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** The storage folder. It is a symbolic link, so that it can change in one step, as a mount does. */
export function createVolume(folder) {
  const [dir, next, disk, bare, file] = ["volume", "volume.next", "disk", "bare", "broken"].map((name) =>
    join(folder, name),
  );
  function pointAt(target) {
    symlinkSync(target, next);
    renameSync(next, dir);
  }
  mkdirSync(disk);
  mkdirSync(bare);
  writeFileSync(file, "");
  pointAt(disk);

  return {
    dir,
    mount: () => pointAt(disk),
    unmount: () => pointAt(bare),
    /** Every read and write then fails, with `ENOTDIR`. */
    fail: () => pointAt(file),
    onDisk: () => readdirSync(disk),
    onMountPoint: () => readdirSync(bare, { recursive: true }),
  };
}
