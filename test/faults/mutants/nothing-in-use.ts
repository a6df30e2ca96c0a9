export * from '../../../shared/workloads/references/uses.ts';

export const namesInUse = async () => new Set();
