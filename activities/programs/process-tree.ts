import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

interface Entry {
  pid: number;
  parent: number;
  group: number;
}

/** On Linux this reads `/proc`, since small container images have no `ps`. */
function listProcesses(): Entry[] {
  if (process.platform !== "linux") {
    const lines = execFileSync("/bin/ps", ["-A", "-o", "pid=,ppid=,pgid="], { encoding: "utf8" }).trim().split("\n");
    return lines.map((line) => {
      const [pid = 0, parent = 0, group = 0] = line.trim().split(/\s+/).map(Number);
      return { pid, parent, group };
    });
  }
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids.flatMap((pid) => {
    try {
      const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
      // The program's name comes before these fields, in brackets, and may hold anything.
      const [, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      return { pid: Number(pid), parent: Number(parent), group: Number(group) };
    } catch {
      return [];
    }
  });
}

/**
 * Tracks the process groups of a program and of all its descendants. Coding agents give each shell command a group of
 * its own, so killing only the agent's group would leave those running.
 */
export class ProcessTree {
  private groups: Set<number>;

  /** `leader` must also lead a session, so that no unrelated process can be in one of these groups. */
  constructor(leader: number) {
    this.groups = new Set([leader]);
  }

  /** Adds new groups, which can be traced only while their parents live. Drops empty ones, whose ids may be reused. */
  scan(): void {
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
    // The processes are stopped first, so that none can start another between the last scan and the kill.
    this.scan();
    this.signal("SIGSTOP");
    this.scan();
    this.signal("SIGKILL");
  }

  private signal(name: NodeJS.Signals): void {
    for (const group of this.groups) {
      try {
        if (group > 1) process.kill(-group, name);
      } catch {
        // The group has ended since the scan.
      }
    }
  }
}
