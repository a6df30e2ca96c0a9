export * from '../../../shared/kube/objects/kept.ts';

export const allAnnotations = ({ metadata }) => metadata.annotations;
