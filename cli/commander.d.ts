// Commander's own types do not know a command's arguments and options. These infer them from the calls that declare them.
declare module "commander" {
  export * from "@commander-js/extra-typings";
}
