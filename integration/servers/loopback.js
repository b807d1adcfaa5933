// Preloaded with `node --import` into servers that would otherwise listen on every interface.
import { Server } from "node:net";

const listen = Server.prototype.listen;

/** @type {(this: Server, ...args: any[]) => Server} */
Server.prototype.listen = function (port, ...rest) {
  const callbacks = rest.filter((argument) => typeof argument === "function");
  return Reflect.apply(listen, this, [Number(port), "127.0.0.1", ...callbacks]);
};
