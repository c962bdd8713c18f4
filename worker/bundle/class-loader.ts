import { lowerClasses } from "../project/lower-classes.js";

interface LoaderContext {
  resourcePath: string;
  sourceMap?: boolean;
  callback(error: null, code: string, map?: string): void;
}

/** A webpack loader that compiles a file's classes as Perdure does in Node. */
export default function classLoader(this: LoaderContext, source: string): void {
  const { code = source, map } = lowerClasses(this.resourcePath, source) ?? {};
  this.callback(null, code, this.sourceMap ? map : undefined);
}
