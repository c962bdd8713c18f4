/** True in the harness's own process, whose runs need only give the right result: nothing in them is slow or strays. */
export const isUndisturbed = () => globalThis.chaosUndisturbed === true;
