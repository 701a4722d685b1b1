// Real brokers on loopback, each with its own ports and folder.
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface Broker {
  /** `redis://127.0.0.1:PORT` or `kafka://127.0.0.1:PORT`. */
  readonly url: string;
  /** Kills the server and starts it again on the same port, after `meanwhile`. Redis loses its data. */
  restart(meanwhile?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

const KAFKA_JARS = process.env.STEPGRAPH_TEST_KAFKA ?? path.resolve(".ci/tools/kafka");

/** Loopback ports that were free a moment ago, and on which nothing listens. */
export async function reservePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

const accepts = (port: number) =>
  new Promise<boolean>((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });

async function serve(scheme: string, port: number, folder: string, command: string, args: string[]): Promise<Broker> {
  let child: ChildProcess;
  const killNow = () => child.kill("SIGKILL");
  const kill = async () => {
    if (child.exitCode === null && child.signalCode === null && killNow()) await once(child, "exit");
  };
  const start = async () => {
    let log = "";
    child = spawn(command, args, { cwd: folder, stdio: ["ignore", "pipe", "pipe"] });
    for (const stream of [child.stdout, child.stderr]) stream?.on("data", (text) => (log = (log + text).slice(-4000)));
    while (!(await accepts(port))) {
      if (child.exitCode !== null) throw new Error(`${command} did not start:\n${log}`);
      await sleep(100);
    }
  };
  process.on("exit", killNow);
  await start();
  return {
    url: `${scheme}://127.0.0.1:${port}`,
    async restart(meanwhile) {
      await kill();
      try {
        await meanwhile?.();
      } finally {
        await start();
      }
    },
    async stop() {
      await kill();
      process.off("exit", killNow);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

const newFolder = () => mkdtempSync(path.join(tmpdir(), "stepgraph-broker-"));

async function startRedis(): Promise<Broker> {
  const [port] = await reservePorts(1);
  return serve("redis", port!, newFolder(), "redis-server", ["--bind", "127.0.0.1", "--port", `${port}`, "--save", ""]);
}

async function startKafka(): Promise<Broker> {
  const [port, controller] = await reservePorts(2);
  const folder = newFolder();
  const settings = {
    "process.roles": "broker,controller",
    "node.id": 1,
    listeners: `PLAINTEXT://127.0.0.1:${port},CONTROLLER://127.0.0.1:${controller}`,
    "advertised.listeners": `PLAINTEXT://127.0.0.1:${port},CONTROLLER://127.0.0.1:${controller}`,
    "controller.listener.names": "CONTROLLER",
    "controller.quorum.voters": `1@127.0.0.1:${controller}`,
    "log.dirs": "data",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.enable": false,
    "log.index.size.max.bytes": 65536,
    "num.network.threads": 2,
    "num.io.threads": 2,
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(path.join(folder, "server.properties"), lines.join(""));
  // Without JMX options, and with attaching off, the JVM opens no management port.
  const small = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:+DisableAttachMechanism"];
  const java = [...small, "-Djava.net.preferIPv4Stack=true", "-cp", path.join(KAFKA_JARS, "*")];
  const format = ["kafka.tools.StorageTool", "format", "-t", "c3RlcGdyYXBoLXRlc3RzMA", "-c", "server.properties"];
  const formatted = spawnSync("java", [...java, ...format], { cwd: folder, encoding: "utf8" });
  if (formatted.status !== 0) throw new Error(`Cannot format Kafka's folder:\n${formatted.stdout}${formatted.stderr}`);
  return serve("kafka", port!, folder, "java", [...java, "kafka.Kafka", "server.properties"]);
}

const runs = (command: string) => spawnSync(command, ["--version"]).status === 0;

export const BROKERS = {
  redis: { needs: "redis-server", present: () => runs("redis-server"), start: startRedis },
  kafka: {
    needs: "Java 17 and Kafka's jars, which .ci/run puts in .ci/tools/kafka",
    present: () => existsSync(KAFKA_JARS) && runs("java"),
    start: startKafka,
  },
};
