import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

interface Entry {
  pid: number;
  parent: number;
  group: number;
}

/** Linux is read from `/proc`, since small images have no `ps`. */
function listProcesses(): Entry[] {
  if (process.platform !== "linux") {
    const lines = execFileSync("/bin/ps", ["-A", "-o", "pid=,ppid=,pgid="], { encoding: "utf8" }).trim().split("\n");
    return lines.map((line) => {
      const [pid = 0, parent = 0, group = 0] = line.trim().split(/\s+/).map(Number);
      return { pid, parent, group };
    });
  }
  return readdirSync("/proc").flatMap((name) => {
    try {
      const stat = /^\d+$/.test(name) ? readFileSync(`/proc/${name}/stat`, "utf8") : undefined;
      // The program's name comes before these fields, in brackets, and may hold anything.
      const [, parent, group] = stat?.slice(stat.lastIndexOf(")") + 2).split(" ") ?? [];
      return stat === undefined ? [] : [{ pid: Number(name), parent: Number(parent), group: Number(group) }];
    } catch {
      return [];
    }
  });
}

/**
 * The process groups under a group's leader. Agents give each shell command a group of its own, so killing the
 * agent's group alone would leave those running.
 */
export class ProcessTree {
  private groups: Set<number>;

  /** `leader` must also lead a session, so that no group under it can hold a stranger. */
  constructor(leader: number) {
    this.groups = new Set([leader]);
  }

  /** Learns of new groups while their parents still live, and forgets empty ones, whose numbers may be used again. */
  survey(): void {
    let all: Entry[];
    try {
      all = listProcesses();
    } catch {
      return;
    }
    const members = new Set<number>();
    const groups = new Set<number>();
    for (let known = -1; known < members.size; ) {
      known = members.size;
      for (const { pid, parent, group } of all) {
        if (!this.groups.has(group) && !groups.has(group) && !members.has(parent)) continue;
        members.add(pid);
        groups.add(group);
      }
    }
    this.groups = groups;
  }

  kill(): void {
    // They are stopped first, so that none starts another while it is being looked for.
    this.survey();
    this.signal("SIGSTOP");
    this.survey();
    this.signal("SIGKILL");
  }

  private signal(name: NodeJS.Signals): void {
    for (const group of this.groups) {
      try {
        if (group > 1) process.kill(-group, name);
      } catch {
        // It ended a moment ago.
      }
    }
  }
}
