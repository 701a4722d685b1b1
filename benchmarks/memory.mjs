// Peak resident memory of a driver and of the processes under it, read from Linux's /proc.
import fs from "node:fs";
import { sum } from "./measure.mjs";

const SAMPLE_MS = 500;

function statusOf(pid) {
  try {
    const text = fs.readFileSync(`/proc/${pid}/status`, "utf8");
    const field = (name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)?.[1] ?? 0);
    return [{ pid: Number(pid), parent: field("PPid"), peakMb: (field("VmHWM") * 1024) / 1e6 }];
  } catch {
    // It ended after the listing.
    return [];
  }
}

/** Its resident pages, each divided by the number of processes that have it, as a checkpoint has most of the kernel's. */
function shareOf(pid) {
  try {
    return (Number(/^Pss:\s*(\d+)/m.exec(fs.readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1] ?? 0) * 1024) / 1e6;
  } catch {
    return 0;
  }
}

/** What `work` gives, with `kernelMb` and `hostMb` where the system tells them. */
export async function withPeakMemory(driver, work) {
  if (process.platform !== "linux") return work();
  const peaks = { kernelMb: 0, hostMb: 0 };
  const sample = () => {
    const all = fs.readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? statusOf(name) : []));
    const under = (pid) => all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...under(child.pid)]);
    const kernel = under(driver);
    // One process's own high-water mark catches a peak between two samples.
    const together = sum(kernel.map(({ pid }) => shareOf(pid)));
    peaks.kernelMb = Math.max(peaks.kernelMb, together, ...kernel.map(({ peakMb }) => peakMb));
    peaks.hostMb = all.find(({ pid }) => pid === driver)?.peakMb;
  };
  const timer = setInterval(sample, SAMPLE_MS);
  const result = await work().finally(() => clearInterval(timer));
  sample();
  return { ...result, ...peaks };
}
