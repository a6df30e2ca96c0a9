export * from '../../../shared/kube/objects/restore.ts';

export const isRestored = () => false;
